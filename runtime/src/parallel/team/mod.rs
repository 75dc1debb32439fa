//! What a calling thread and its helpers share.
//!
//! No helper's costs grow with the team, but for its logarithm: each wakes two others, looks at a few shares, and
//! reports to a counter that only its neighbours use.

mod helper;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::share::{End, Job, Share};

/// How many helpers the leader wakes, and each of those in its turn.
const RECRUITS: usize = 2;
/// How many helpers report to one counter. They take turns at its cache line, and the leader reads every counter.
const HELPERS_PER_COUNTER: usize = 8;
/// The longest that a helper waits while the leader is within a loop, since another is likely to follow.
const WAIT_IN_LOOP: Duration = Duration::from_millis(2);

/// A value in a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

/// What the leader tells helpers that have no work.
#[derive(Default)]
struct Notice {
    is_in_loop: AtomicBool,
    /// How long to wait for the next loop.
    wait_micros: AtomicU32,
}

/// The workers of one calling thread, which is worker 0.
pub struct Team {
    pub leader: ThreadId,
    /// Each worker's tasks.
    pub shares: Box<[Share]>,
    /// Whether a helper is queued or running as each worker.
    seats: Box<[AtomicBool]>,
    /// How many workers the latest loop has. Any value is safe to act on.
    size: Apart<AtomicUsize>,
    /// The number of tasks that each group of helpers has ever finished.
    helped: Box<[Apart<AtomicU64>]>,
    notice: Apart<Notice>,
}

impl Team {
    /// A team that this thread leads.
    pub fn new(workers: usize) -> Team {
        Team {
            leader: thread::current().id(),
            shares: (0..workers).map(|_| Share::default()).collect(),
            seats: (0..workers).map(|_| AtomicBool::new(false)).collect(),
            size: Apart(AtomicUsize::new(1)),
            helped: (0..workers.div_ceil(HELPERS_PER_COUNTER)).map(|_| Apart::default()).collect(),
            notice: Apart::default(),
        }
    }

    /// Deals out the tasks `0..count` to the first `size` workers.
    ///
    /// # Safety
    /// Every earlier task must have finished, and the job must stay valid until all of these have.
    pub unsafe fn begin_loop(&self, job: Job, count: u32, size: usize) {
        self.notice.0.is_in_loop.store(true, Relaxed);
        // A needless store would take the line out of every helper's cache.
        if self.size.0.load(Relaxed) != size {
            self.size.0.store(size, Relaxed);
        }
        // The same worker gets the same tasks every time, and so finds their data in its cache.
        let start = |worker: usize| (u64::from(count) * worker as u64).div_ceil(size as u64) as u32;
        for (worker, share) in self.shares[..size].iter().enumerate() {
            // SAFETY: passed on from our caller.
            unsafe { share.offer(job, start(worker)..start(worker + 1)) };
        }
        // With the fence of `leave_seat`: either a helper that leaves sees these tasks, or we see its vacancy.
        fence(SeqCst);
    }

    /// Tells helpers how long to wait for the next loop.
    pub fn end_loop(&self, wait: Duration) {
        self.notice.0.wait_micros.store(wait.as_micros() as u32, Relaxed);
        self.notice.0.is_in_loop.store(false, Relaxed);
    }

    /// Whether the leader is within a loop.
    pub fn is_in_loop(&self) -> bool {
        self.notice.0.is_in_loop.load(Relaxed)
    }

    /// How long a helper with no work should stay.
    pub fn wait(&self) -> Duration {
        if self.is_in_loop() {
            WAIT_IN_LOOP
        } else {
            Duration::from_micros(self.notice.0.wait_micros.load(Relaxed).into())
        }
    }

    /// Starts helpers in a few of the seats that the latest loop needs and that are vacant. Says whether there were any.
    pub fn recruit(self: &Arc<Team>) -> bool {
        let taken = (1..self.size.0.load(Relaxed)).filter(|&worker| self.take_seat(worker)).take(RECRUITS);
        // SAFETY: we have just taken the seat.
        taken.map(|worker| unsafe { helper::spawn(self.clone(), worker) }).count() > 0
    }

    /// Runs a worker's own tasks, and then others' for as long as they are easy to find. Returns their number.
    ///
    /// # Safety
    /// No other thread may act as this worker.
    pub unsafe fn work(&self, worker: usize) -> u64 {
        // SAFETY: `worker` is ours, and has a share, so every job of this team has room for it.
        let drain = |owner: usize, end| unsafe { self.shares[owner].drain(end, worker) };
        let mut done = drain(worker, End::Front);
        let size = self.size.0.load(Relaxed);
        // Each round looks at the shares 1, 2, 4 and so on places away. After a find, the next starts a place further.
        for start in worker..worker + size {
            let distances = (0..size.next_power_of_two().ilog2()).map(|power| 1 << power);
            let stolen: u64 = distances.map(|distance| drain((start + distance) % size, End::Back)).sum();
            done += stolen;
            if stolen == 0 {
                break;
            }
        }
        done
    }

    /// Runs every task that is still unclaimed. Returns their number.
    ///
    /// # Safety
    /// Only the leader may call this.
    pub unsafe fn sweep(&self) -> u64 {
        // SAFETY: only the leader is worker 0.
        self.shares[..self.size.0.load(Relaxed)].iter().map(|share| unsafe { share.drain(End::Back, 0) }).sum()
    }

    /// Takes part in the current loop, if some of the worker's own tasks are left.
    ///
    /// # Safety
    /// The caller must hold the worker's seat.
    pub unsafe fn help(&self, worker: usize) {
        if self.shares[worker].has_work() {
            // SAFETY: the seat keeps other threads from acting as this worker.
            let done = unsafe { self.work(worker) };
            self.helped[worker / HELPERS_PER_COUNTER].0.fetch_add(done, Release);
        }
    }

    /// The number of tasks that helpers have ever finished. What those wrote is visible afterwards.
    pub fn helped(&self) -> u64 {
        self.helped.iter().map(|counter| counter.0.load(Acquire)).sum()
    }

    /// Takes a worker's seat, if it is vacant.
    fn take_seat(&self, worker: usize) -> bool {
        !self.seats[worker].load(Relaxed) && !self.seats[worker].swap(true, Acquire)
    }

    /// Gives up a seat. Returns false, with the seat held again, if work came meanwhile.
    pub fn leave_seat(&self, worker: usize) -> bool {
        self.seats[worker].store(false, Release);
        // With the leader's fence: either we see its tasks, or it sees the vacancy.
        fence(SeqCst);
        !(self.shares[worker].has_work() && self.take_seat(worker))
    }
}
