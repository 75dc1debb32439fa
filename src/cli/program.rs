//! The options that name a program, choose a def and say how to compile it.

use std::fs::File;
use std::io::Read;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use itertools::Itertools;

use super::console;
use super::failure::{Failure, Outcome};
use super::inputs::parse_named;
use crate::base::{ScalarType, Target, type_named};
use crate::{Call, Isa, Kernel, Machine, Options, Patterns, Program, Tuning};

/// Reading stops here, far past the limit on TC source, so that an endless file is refused.
const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Reads a text file.
pub fn read_text(path: &Path) -> Outcome<String> {
    let mut text = String::new();
    match File::open(path).and_then(|file| file.take(MAX_TEXT_BYTES).read_to_string(&mut text)) {
        Ok(length) if length as u64 == MAX_TEXT_BYTES => Err(Failure::file("read", path, "it is too large")),
        Ok(_) => Ok(text),
        Err(cause) => Err(Failure::file("read", path, cause)),
    }
}

/// Reads and merges files of PDL rules.
pub fn read_patterns(paths: &[PathBuf]) -> Outcome<Patterns> {
    let files = paths.iter().map(|path| read_text(path).map(|text| (path.display().to_string(), text)));
    Ok(Patterns::parse_all(files.try_collect()?)?)
}

/// The text of a program.
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    pub fn parse(&self) -> Outcome<Program> {
        Ok(Program::parse_file(&self.name, &self.text)?)
    }

    /// Parses, and prints the warnings.
    pub fn check(&self) -> Outcome<Program> {
        let program = self.parse()?;
        print_warnings(&program);
        Ok(program)
    }
}

pub fn print_warnings(program: &Program) {
    program.warnings().iter().for_each(|warning| console::report(format_args!("{warning}\n")));
}

/// Warns if a schedule was given that is not for this call.
pub fn warn_of_unused_schedule(call: &Call<'_>) -> Outcome {
    if let Some(cause) = call.tuning_mismatch()? {
        console::report(format_args!("warning: the schedule is not used: {cause}"));
    }
    Ok(())
}

#[derive(Args)]
pub struct SourceArgs {
    /// TC source, or a .mlir file as `emit ir` prints it
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,

    /// Which def; optional when the file has one
    #[arg(long, value_name = "DEF")]
    pub entry: Option<String>,
}

impl SourceArgs {
    pub fn read(&self) -> Outcome<Source> {
        Ok(Source { name: self.file.display().to_string(), text: read_text(&self.file)? })
    }

    /// The chosen def.
    pub fn kernel(&self, program: &Program, options: &Options) -> Outcome<Kernel> {
        let file = self.file.display();
        let name = match (&self.entry, program.signatures()) {
            (Some(name), _) => name,
            (None, [only]) => only.name(),
            (None, []) => return Err(Failure::data(format_args!("{file} has no def"))),
            (None, all) => {
                let names = all.iter().map(|signature| signature.name()).join(", ");
                return Err(Failure::usage(format_args!("{file} has several defs: choose one with --entry ({names})")));
            }
        };
        Ok(program.kernel_with(name, options)?)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum IsaName {
    /// The widest vectors that this CPU has: the default, but for `build`
    Native,
    Avx512,
    Avx2,
    /// 128-bit vectors, from Cranelift alone
    Portable,
}

fn machine_parser() -> impl TypedValueParser<Value = Machine> {
    let names = ["native"].into_iter().chain(Machine::ALL.iter().map(Machine::name));
    PossibleValuesParser::new(names).map(|name| Machine::named(&name).unwrap_or_else(Machine::host))
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub struct CodeArgs {
    /// The vector instructions to use
    #[arg(long, value_enum)]
    isa: Option<IsaName>,

    /// The kind of core to plan for [default: native, but for `build`]
    #[arg(long, value_parser = machine_parser())]
    machine: Option<Machine>,

    /// Compile with these sizes unknown, or with `all` of them
    #[arg(long, value_name = "M,N|all", value_delimiter = ',')]
    dynamic: Vec<String>,

    /// The type of each type parameter that no input gives
    #[arg(long = "type", value_name = "T=double", value_delimiter = ',', value_parser = parse_type)]
    types: Vec<(String, ScalarType)>,

    /// The number of dimensions in each pack that no input gives
    #[arg(long = "rank", value_name = "B=2", value_delimiter = ',', value_parser = parse_rank)]
    ranks: Vec<(String, usize)>,

    /// Turn fusion off
    #[arg(long)]
    no_fuse: bool,

    /// Apply the PDL rules in this file, before fusion and after it
    #[arg(long, value_name = "P.mlir", value_hint = clap::ValueHint::FilePath)]
    patterns: Vec<PathBuf>,

    /// Compile as this file from `tcomp tune` says
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub schedule: Option<PathBuf>,
}

fn parse_type(text: &str) -> Result<(String, ScalarType), String> {
    let (name, ty) = text.split_once('=').ok_or("write NAME=TYPE")?;
    Ok((name.trim().into(), type_named(ty.trim()).ok_or_else(|| format!("`{ty}` is not a type"))?))
}

fn parse_rank(text: &str) -> Result<(String, usize), String> {
    parse_named(text, "rank")
}

impl CodeArgs {
    pub fn options(&self) -> Outcome<Options> {
        let options = Options::new().fuse(!self.no_fuse);
        let options = self.types.iter().fold(options, |options, (name, ty)| options.element_type(name, *ty));
        let options = self.ranks.iter().fold(options, |options, (name, rank)| options.pack_rank(name, *rank));
        let options = match self.dynamic.iter().any(|name| name == "all") {
            true => options.all_dynamic(),
            false => options.dynamic(&self.dynamic),
        };
        let options = if self.patterns.is_empty() { options } else { options.patterns(read_patterns(&self.patterns)?) };
        let options = self.schedule.iter().map(Tuning::load).fold_ok(options, Options::tuning)?;
        let machine = self.machine.or(matches!(self.isa, Some(IsaName::Native)).then(Machine::host));
        let options = machine.into_iter().fold(options, Options::machine);
        Ok(match self.isa {
            None => options,
            Some(IsaName::Native) => options.isa(Target::host(None).map_err(Failure::data)?.isa),
            Some(IsaName::Avx512) => options.isa(Isa::Avx512),
            Some(IsaName::Avx2) => options.isa(Isa::Avx2),
            Some(IsaName::Portable) => options.isa(Isa::Portable),
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub struct CompileArgs {
    #[command(flatten)]
    pub code: CodeArgs,

    /// How many threads may work [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,

    /// Make `run` and `bench` use the reference interpreter
    #[arg(long)]
    interpret: bool,
}

impl CompileArgs {
    /// The number of threads, or 0 for all cores.
    fn thread_limit(&self) -> usize {
        self.threads.map_or(0, |threads| threads.get().into())
    }

    pub fn options(&self) -> Outcome<Options> {
        Ok(self.code.options()?.threads(self.thread_limit()).interpret(self.interpret))
    }

    /// Starts the threads that kernels run on. Returns their number.
    pub fn start_threads(&self) -> Outcome<usize> {
        let threads = self.thread_limit();
        if threads == 1 {
            return Ok(1);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let advice = "raise the limit on threads or on address space, or ask for fewer with --threads";
        pool.build_global()
            .map_err(|cause| Failure::data(format_args!("cannot start the threads: {cause}; {advice}")))?;
        Ok(rayon::current_num_threads())
    }
}
