//! Keeps the compiler's stack and its bugs away from the caller.

use std::thread;

use super::error::{Result, bail};

/// Room for the deepest nesting that the language allows, in an unoptimised build. Only what is used is committed.
const STACK_BYTES: usize = 128 << 20;

/// Runs `work` on a thread with a large stack, and turns a panic into an error.
pub fn isolate<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("tcomp".into()).stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, work).map(|thread| thread.join()) {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                bail!(Internal, "a bug in tcomp stopped it: {}", cause.unwrap_or("no cause given"))
            }
            Err(cause) => bail!(Memory, "cannot start a thread for the compiler: {cause}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error() {
        let error = isolate::<()>(|| panic!("no luck")).unwrap_err();
        assert_eq!(error.to_string(), "error: a bug in tcomp stopped it: no luck");
    }
}
