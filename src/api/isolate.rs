//! Shields the caller from the compiler's stack and bugs, and the compiler from the caller's floating-point state.

use std::thread;

use super::error::{Result, bail};

/// Room for the deepest nesting that the language allows, in an unoptimised build. Only what is used is committed.
const STACK_BYTES: usize = 128 << 20;

/// Runs `work` on a thread with a large stack and the default floating-point state, and turns a panic into an error.
pub fn isolate<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let work = || {
        reset_float_state();
        work()
    };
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

/// A new thread inherits its parent's rounding mode, traps and treatment of subnormals.
fn reset_float_state() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is the state that Rust assumes, and the instruction reads only the four bytes that it is given.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &crate::codegen::DEFAULT_CONTROLS, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is the state that Rust assumes.
    unsafe {
        std::arch::asm!("msr fpcr, xzr", options(nostack));
    }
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
