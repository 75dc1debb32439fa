//! `tcomp build`.

use std::path::PathBuf;

use clap::Args;

use super::failure::Outcome;
use super::inputs::parse_size;
use super::program::{CodeArgs, SourceArgs, warn_of_unused_schedule};
use crate::build;

/// Compile a def ahead of time, to DEF.o with a C header DEF.h and a Rust wrapper DEF.rs
#[derive(Args)]
#[command(after_help = "\
Without --isa, an x86-64 object runs on any x86-64 CPU, and chooses the best of its versions when it is first called.

Examples:
  tcomp build examples/matmul.tc --out-dir out && cc main.c out/matmul.o -lm
  tcomp build examples/softmax.tc --out-dir out --size D=1000 --target aarch64-unknown-linux-gnu")]
pub struct Build {
    #[command(flatten)]
    source: SourceArgs,

    /// Where to write the three files
    #[arg(long, value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    out_dir: PathBuf,

    /// Sizes to fix; the others are dynamic
    #[arg(long = "size", value_name = "M=64,K=32", value_delimiter = ',', value_parser = parse_size)]
    sizes: Vec<(String, i64)>,

    /// The name of the C function and of the Rust module [default: the def's]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,

    /// The system to build for [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    #[command(flatten)]
    code: CodeArgs,
}

impl Build {
    pub fn execute(self) -> Outcome {
        let kernel = self.source.kernel(&self.source.read()?.check()?, &self.code.options()?)?;
        let call = self.sizes.iter().try_fold(kernel.call(), |call, (name, value)| call.size(name, *value))?;
        warn_of_unused_schedule(&call)?;
        let build = self.sizes.into_iter().fold(build::Build::new(), |build, (name, value)| build.size(name, value));
        let build = self.symbol.into_iter().fold(build, build::Build::symbol);
        let build = self.target.into_iter().fold(build, build::Build::target);
        Ok(build.object(&kernel)?.write_to(self.out_dir)?)
    }
}
