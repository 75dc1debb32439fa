//! What can go wrong.

use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error. It displays as the command line prints it: `error: `, the cause, and any place in the source.
///
/// ```
/// let error = tcomp::Program::parse("def f(float(N) A) -> (B) { B(i) = C(i) }").unwrap_err();
/// assert_eq!(error.kind(), tcomp::ErrorKind::Program);
/// assert!(error.to_string().contains("`C`"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    text: Box<str>,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A mistake in a program, a pattern or an einsum specification.
    Program,
    /// An unknown name, or an argument that is missing, extra or not writable.
    Argument,
    /// A tensor of the wrong element type.
    Type,
    /// A rank or size that does not suit the program.
    Shape,
    /// A subscript out of bounds.
    Index,
    /// A zero divisor, an index that does not fit int32, or `argmin` of nothing.
    Arithmetic,
    /// Memory or threads that cannot be had.
    Memory,
    /// Instructions that this CPU lacks, or something that the system forbids.
    Unsupported,
    /// A file that cannot be read or written.
    Io,
    /// A saved schedule that is corrupt, or is for another program or CPU.
    Schedule,
    /// A bug in tcomp.
    Internal,
    /// The [`Stop`](crate::Stop) that the call watched was requested.
    Stopped,
}

impl Error {
    /// An error with no place in the source.
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error::rendered(kind, format!("error: {message}"))
    }

    /// An error whose text is complete.
    pub(crate) fn rendered(kind: ErrorKind, text: String) -> Error {
        Error { kind, text: text.trim_end().into() }
    }

    /// The error for a tensor that could not be allocated.
    /// Whether the same request may succeed later, so that no cache should keep this.
    pub(crate) fn may_pass(&self) -> bool {
        self.kind == ErrorKind::Memory
    }

    pub(crate) fn no_memory(name: &str, shape: &[usize], cause: tcomp_runtime::OutOfMemory) -> Error {
        Error::new(ErrorKind::Memory, format_args!("no memory for `{name}`, of shape {shape:?}: {cause}"))
    }

    /// The error for a file that could not be read or written.
    pub(crate) fn file(verb: &str, path: &std::path::Path, cause: std::io::Error) -> Error {
        Error::new(ErrorKind::Io, format_args!("cannot {verb} {}: {cause}", path.display()))
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns this show the source line.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] of a kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*)))
    };
}
pub(crate) use bail;

/// The end of a message about an unknown name: the names that there are.
pub(crate) fn choices<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<String> = names.into_iter().take(SHOWN + 1).map(|name| format!("`{name}`")).collect();
    if let Some(extra) = names.get_mut(SHOWN) {
        *extra = "...".into();
    }
    if names.is_empty() { "it has none".into() } else { format!("it has {}", names.join(", ")) }
}
