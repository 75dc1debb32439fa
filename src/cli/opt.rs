//! `tcomp opt`: reads, verifies, rewrites and prints MLIR text.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::console;
use super::failure::{Failure, Outcome};
use super::program::read_text;
use crate::base::Diagnostic;
use crate::ir::{self, Context, Form};
use crate::rewrite::{self, Matcher, Natives, Pattern};

#[derive(Clone, Copy, ValueEnum)]
enum TreeFormat {
    Text,
    /// Graphviz's language, for `dot`
    #[value(alias = "dot")]
    Graphviz,
}

/// Parse, verify, rewrite and print MLIR text
#[derive(Args)]
#[command(after_help = "\
Examples:
  tcomp opt input.mlir --generic
  tcomp opt input.mlir --patterns rules.mlir
  tcomp opt --patterns rules.mlir --print-matcher=graphviz | dot -Tsvg > matcher.svg")]
pub struct Opt {
    /// MLIR text, in any dialects
    #[arg(value_hint = clap::ValueHint::FilePath, required_unless_present = "print_matcher")]
    file: Option<PathBuf>,

    /// Print every operation in MLIR's generic form
    #[arg(long)]
    generic: bool,

    /// Rewrite with the PDL patterns in this file; repeatable
    #[arg(long, value_name = "P.mlir", value_hint = clap::ValueHint::FilePath)]
    patterns: Vec<PathBuf>,

    /// Print the tree that the patterns are merged into, in place of the IR
    #[arg(long, value_enum, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    print_matcher: Option<TreeFormat>,
}

/// A file's name and text.
struct Text {
    name: String,
    text: String,
}

impl Text {
    fn read(path: &std::path::Path) -> Outcome<Text> {
        Ok(Text { name: path.display().to_string(), text: read_text(path)? })
    }

    fn failure(&self, error: impl Into<Diagnostic>) -> Failure {
        Failure { text: Some(error.into().render(&self.name, &self.text)), status: 1 }
    }
}

impl Opt {
    pub fn execute(self) -> Outcome {
        let context = Context::new();
        let sources = self.patterns.iter().map(|path| Text::read(path)).collect::<Outcome<Vec<_>>>()?;
        let blame = |error: rewrite::Error| match sources.iter().find(|source| source.name == *error.file) {
            Some(source) => source.failure(error),
            None => Failure::data(error),
        };
        let mut patterns = Vec::new();
        for source in &sources {
            patterns.extend(Pattern::parse_all(&context, &source.name, &source.text).map_err(blame)?);
        }
        let matcher = Matcher::new(patterns, &Natives::new()).map_err(blame)?;
        let (None, Some(file)) = (self.print_matcher, &self.file) else {
            return console::print(match self.print_matcher {
                Some(TreeFormat::Graphviz) => matcher.graphviz(),
                _ => matcher.to_string(),
            });
        };
        let input = Text::read(file)?;
        let mut module = ir::parse(&context, &input.text).map_err(|error| input.failure(error))?;
        if !sources.is_empty() {
            matcher.rewrite(&mut module, &mut ()).map_err(blame)?;
        }
        console::print(ir::print(&module, if self.generic { Form::Generic } else { Form::Custom }))
    }
}
