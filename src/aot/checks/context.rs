//! The caller's context: threads, workspace and the place for an error.

use std::mem::offset_of;

use tcomp_runtime::abi::{Fault, WORKSPACE_ALIGN};
use tcomp_runtime::object::{Context, Status, Stoppable};

use super::Checker;
use super::buffers::Buffer;
use crate::aot::failures::Failure;
use crate::aot::scalar::Scalar;
use crate::base::Size;
use crate::codegen::object::Frame;
use crate::loops::{Condition, Op, Value};

impl Checker<'_> {
    /// Makes the frame fit for a failure to be reported.
    pub(super) fn start_frame(&mut self) {
        let [error] = self.context_fields([offset_of!(Context, error)]);
        let zero = self.builder().index(0);
        self.set(offset_of!(Frame, error), error);
        for offset in (0..size_of::<Fault>()).step_by(8) {
            self.set(offset_of!(Frame, fault) + offset, zero);
        }
    }

    /// The size of a workspace that suits every version, with the context's workers. It is a multiple of the alignment.
    pub(super) fn workspace_bytes(&mut self) -> Value {
        let workers = self.workers();
        let workers = self.code.name(workers);
        let overflow = || Failure::new(Status::Memory, "the size of the workspace in bytes overflows");
        let mut most = self.builder().index(0);
        for interface in self.subject.interfaces {
            let [shared, each] = [&interface.shared_bytes, &interface.worker_bytes].map(|bytes| {
                let bytes = self.evaluate(bytes, overflow());
                self.code.name(bytes).at_least(0)
            });
            let total: Size = shared + if interface.is_parallel { each * &workers } else { each };
            let padded = self.evaluate(&(total + (WORKSPACE_ALIGN as i64 - 1)), overflow());
            most = self.builder().apply(Op::Max, &[most, padded]);
        }
        self.builder().apply_bits(Op::And, most, !(WORKSPACE_ALIGN as u64 - 1))
    }

    /// Checks the workspace that the caller lends, or else asks for one. Gives the caller's bytes that are written.
    pub(super) fn workspace(&mut self) -> Buffer {
        let (needed, zero) = (self.workspace_bytes(), self.builder().index(0));
        let [start, lent] = self.context_fields([offset_of!(Context, workspace), offset_of!(Context, workspace_bytes)]);
        let is_lent = self.builder().test(Condition::Ne, start, 0);
        let [bytes, to_allocate] = [(needed, zero), (zero, needed)].map(|(a, b)| self.builder().select(is_lent, a, b));
        self.set(offset_of!(Frame, workspace), start);
        self.set(offset_of!(Frame, bytes_to_allocate), to_allocate);

        let is_used = self.builder().test(Condition::Ne, bytes, 0);
        self.only_if(is_used, |checker| {
            let is_short = checker.builder().compare(Condition::Below, lent, needed);
            let failure = Failure::new(Status::Workspace, "the workspace must have {0} bytes, but has {1}");
            checker.fail_if(is_short, failure, &[needed, lent]);
            let message = format!("the workspace must be aligned to {WORKSPACE_ALIGN} bytes, but is off by {{0}}");
            checker.check_alignment(start, WORKSPACE_ALIGN, Failure::new(Status::Workspace, message));
        });
        Buffer { start, bytes }
    }

    /// Passes the context's threads and its flag on, and gives their number: 1 if it has no callback.
    fn workers(&mut self) -> Value {
        let [callback, pool, workers] = self.context_fields([
            offset_of!(Context, threads.parallel_for),
            offset_of!(Context, threads.pool),
            offset_of!(Context, threads.workers),
        ]);
        let (context, no_flag) = (self.context, self.builder().index(0));
        let is_stoppable = self.builder().test(Condition::Eq, workers, Stoppable::MARK);
        let fields = self.builder().when(is_stoppable, false, &[workers, no_flag], |builder| {
            [offset_of!(Stoppable, workers), offset_of!(Stoppable, stop)]
                .map(|at| builder.read_word(context, at))
                .into()
        });
        let workers = fields[0];
        self.set(offset_of!(Frame, fault.stop), fields[1]);
        let (has_callback, one) = (self.builder().test(Condition::Ne, callback, 0), self.builder().index(1));
        let workers = self.builder().select(has_callback, workers, one);
        let has_none = self.builder().test(Condition::Lt, workers, 1);
        let failure = Failure::new(Status::Workers, "a context with a callback needs at least 1 worker, but has {0}");
        self.fail_if(has_none, failure, &[workers]);
        self.set(offset_of!(Frame, threads.parallel_for), callback);
        self.set(offset_of!(Frame, threads.pool), pool);
        self.set(offset_of!(Frame, threads.workers), workers);
        workers
    }

    /// Some words of the context. A null context counts as all zeros.
    fn context_fields<const N: usize>(&mut self, offsets: [usize; N]) -> [Value; N] {
        let (context, zeros) = (self.context, [self.builder().index(0); N]);
        let words =
            self.unless_null(context, &zeros, |builder| offsets.map(|at| builder.read_word(context, at)).into());
        std::array::from_fn(|at| words[at])
    }

    fn set(&mut self, offset: usize, value: Value) {
        self.code.builder.write_word(value, self.frame, offset);
    }
}
