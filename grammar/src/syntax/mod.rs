//! Tokens, the parser and the syntax tree. The grammar is in `grammar/tc.lalrpop`.

pub mod ast;
mod build;
pub mod fingerprint;
mod print;
mod token;
mod words;

use itertools::Itertools;
use lalrpop_util::{ParseError, lalrpop_mod};

pub use ast::File;
use build::Builder;
use token::Token;

use crate::base::{Diagnostic, Place, Source, Span};

lalrpop_mod!(
    #[allow(clippy::all, missing_docs)]
    grammar,
    "/tc.rs"
);

/// The longest source, in bytes.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;
pub(crate) const SOURCE_TOO_LARGE: &str = "the source is larger than the limit of 16 MiB";

/// How deeply expressions may nest.
const MAX_NESTING: usize = 256;
/// How deeply loops may nest. It keeps the passes that recurse into them within their stack.
pub const MAX_LOOPS: usize = 2048;

/// Parses the files of a program, stopping at the first error.
pub fn parse(sources: &[Source]) -> Result<File<'_>, Diagnostic> {
    let mut tree = Builder::default();
    for (source, file) in sources.iter().zip(0..) {
        if source.text.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::error(Place::default(), SOURCE_TOO_LARGE));
        }
        let text = Place::without_mark(&source.text);
        let tokens = words::Words::new(token::scan(text, file));
        grammar::ItemsParser::new().parse(&mut tree, tokens).map_err(|error| explain(error, text))?;
    }
    Ok(tree.finish())
}

/// The name of each file that the source with some number imports, as far as that can be read.
pub fn imports(source: &str, file: u32) -> Vec<(Span, &str)> {
    // Most sources have no quotes, and are spared a second scan.
    if !source.contains('"') || source.len() > MAX_SOURCE_BYTES {
        return Vec::new();
    }
    let tokens = token::scan(Place::without_mark(source), file).map_while(Result::ok);
    let import = |pair| match pair {
        ((_, Token::Name("import"), _), (start, Token::Text(path), end)) => {
            Some((Span { start, end }, path.trim_matches('"')))
        }
        _ => None,
    };
    tokens.tuple_windows().filter_map(import).collect()
}

fn explain(error: ParseError<Place, Token, Diagnostic>, source: &str) -> Diagnostic {
    let (span, expected) = match error {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token: (start, _, end), expected } => (Span { start, end }, expected),
        ParseError::ExtraToken { token: (start, _, end) } => (Span { start, end }, Vec::new()),
        ParseError::UnrecognizedEof { location, expected } => (location.into(), expected),
        ParseError::InvalidToken { location } => (location.into(), Vec::new()),
    };
    let found = match span.bytes(source).map_or("", |bytes| &source[bytes]) {
        "" => "the end of the file".to_owned(),
        text => format!("`{text}`"),
    };
    let error = Diagnostic::error(span, format!("expected {}, found {found}", summarise(&expected)));
    let assigns = expected.iter().any(|terminal| terminal.contains("assignment"));
    let help = "the assignments are `=`, `+=`, `-=`, `*=`, `/=`, `min=` and `max=`; `+=!` and the like reset first";
    match found.as_str() {
        _ if assigns => error.help(help),
        "`=`" => error.help("`==` compares, and a declaration takes no value"),
        _ => error,
    }
}

/// Names the terminals that could have come next, by their kind where there are many.
fn summarise(expected: &[String]) -> String {
    const OPERATORS: [&str; 19] =
        ["?", "||", "&&", "==", "!=", "<", "<=", ">", ">=", "|", "^", "&", "<<", ">>", "+", "-", "*", "/", "%"];
    let terminals = expected.iter().map(|quoted| quoted.trim_matches('"')).collect_vec();
    let (operand, statement) = (terminals.contains(&"a number"), terminals.contains(&"}"));
    let describe = |&terminal: &&str| match terminal {
        ")" => "`)`".to_owned(),
        "a name" if terminals.contains(&"def") => "`const` or `import`".to_owned(),
        _ if operand => "an expression".to_owned(),
        "a name" | "a type" | "a call" | "if" | "else" | "while" | "break" | ";" if statement => {
            "a statement".to_owned()
        }
        "=" if terminals.contains(&"an assignment") => "an assignment".to_owned(),
        _ if OPERATORS.contains(&terminal) => "an operator".to_owned(),
        _ if terminal.contains(' ') => terminal.to_owned(),
        _ => format!("`{terminal}`"),
    };
    match &terminals.iter().map(describe).unique().collect_vec()[..] {
        [] => "nothing more".to_owned(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} or {last}", most.join(", ")),
    }
}
