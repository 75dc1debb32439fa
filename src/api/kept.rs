//! The memory in which compiled code keeps packed constants from call to call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use tcomp_runtime::{OutOfMemory, ScalarType, Tensor};

/// Memory that the first successful call fills, and that later ones only read.
#[derive(Debug)]
pub struct Kept {
    /// Locked by a call that may write it.
    memory: Mutex<Tensor>,
    address: i64,
    is_filled: AtomicBool,
}

impl Kept {
    pub fn new(bytes: usize) -> Result<Kept, OutOfMemory> {
        let mut memory = Tensor::zeros(ScalarType::U8, &[bytes])?;
        let address = memory.view_mut().as_ptr().expose_provenance() as i64;
        Ok(Kept { memory: Mutex::new(memory), address, is_filled: AtomicBool::new(false) })
    }

    /// Makes a call with the memory's address, and a flag that is 1 if the call must fill it. No other overlaps that.
    pub fn with<E>(&self, call: impl FnOnce([i64; 2]) -> Result<(), E>) -> Result<(), E> {
        if !self.is_filled.load(Ordering::Acquire) {
            let _exclusive = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
            if !self.is_filled.load(Ordering::Acquire) {
                call([self.address, 1])?;
                self.is_filled.store(true, Ordering::Release);
                return Ok(());
            }
        }
        call([self.address, 0])
    }
}
