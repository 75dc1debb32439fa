//! A calling thread and its helpers.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::thread::{self, ThreadId};

use super::helper;
use super::share::{End, Job, Share};
use crate::abi::Tasks;

/// How often the leader looks for the end of a loop before it starts to offer its core to a helper that has none.
const PATIENT_SPINS: u32 = 2000;

/// A value in a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

/// What the workers of a team share. Worker 0 is the leader.
pub struct Team {
    pub leader: ThreadId,
    /// Each worker's tasks.
    pub shares: Box<[Share]>,
    /// Whether a helper is queued or running as each worker.
    seats: Box<[AtomicBool]>,
    /// The number of tasks that helpers have ever finished.
    helped: Apart<AtomicU64>,
    /// Whether the leader is within a loop.
    busy: Apart<AtomicBool>,
}

impl Team {
    /// Runs a worker's own tasks and then any others that are unclaimed. Returns their number.
    ///
    /// # Safety
    /// No other thread may act as this worker.
    unsafe fn work(&self, worker: usize) -> u64 {
        let (before, from_own) = self.shares.split_at(worker);
        let ends = std::iter::once(End::Front).chain(std::iter::repeat(End::Back));
        // SAFETY: `worker` is ours, and has a share, so every job of this team has room for it.
        from_own.iter().chain(before).zip(ends).map(|(share, end)| unsafe { share.drain(end, worker) }).sum()
    }

    /// Takes part in the current loop, if some of the worker's own tasks are left.
    ///
    /// # Safety
    /// The caller must hold the worker's seat.
    pub unsafe fn help(&self, worker: usize) {
        if self.shares[worker].has_work() {
            // SAFETY: the seat keeps other threads from acting as this worker.
            let done = unsafe { self.work(worker) };
            self.helped.0.fetch_add(done, Release);
        }
    }

    /// Takes a worker's seat, if it is vacant.
    pub fn take_seat(&self, worker: usize) -> bool {
        !self.seats[worker].load(Relaxed) && !self.seats[worker].swap(true, Acquire)
    }

    /// Gives up a seat. Returns false, with the seat held again, if work came meanwhile.
    pub fn leave_seat(&self, worker: usize) -> bool {
        self.seats[worker].store(false, Release);
        // With the leader's fence: either we see its tasks, or it sees the vacancy.
        fence(SeqCst);
        !(self.shares[worker].has_work() && self.take_seat(worker))
    }

    /// Whether the leader is within a loop.
    pub fn is_busy(&self) -> bool {
        self.busy.0.load(Relaxed)
    }
}

/// The right to start loops on a team.
pub struct Leader {
    team: Arc<Team>,
    /// What [`Team::helped`] comes to when every loop so far has ended.
    helped: u64,
}

impl Leader {
    pub fn new(workers: usize) -> Leader {
        let team = Team {
            leader: thread::current().id(),
            shares: (0..workers).map(|_| Share::default()).collect(),
            seats: (0..workers).map(|_| AtomicBool::new(false)).collect(),
            helped: Apart::default(),
            busy: Apart::default(),
        };
        Leader { team: Arc::new(team), helped: 0 }
    }

    pub fn workers(&self) -> usize {
        self.team.shares.len()
    }

    /// Runs the tasks `0..count`.
    ///
    /// # Safety
    /// The tasks must be safe to run on any thread, as any of this team's workers.
    pub unsafe fn run(&mut self, count: i64, tasks: Tasks, environment: *const c_void) {
        self.team.busy.0.store(true, Relaxed);
        for first in (0..count).step_by(u32::MAX as usize) {
            let length = u32::try_from(count - first).unwrap_or(u32::MAX);
            // SAFETY: passed on from our caller.
            unsafe { self.run_job(Job { tasks, environment, first }, length.into()) };
        }
        self.team.busy.0.store(false, Relaxed);
    }

    unsafe fn run_job(&mut self, job: Job, count: u64) {
        let team = &self.team;
        // The same worker gets the same tasks every time, and so finds their data in its cache.
        let workers = count.min(team.shares.len() as u64);
        let start = |worker: usize| (count * worker as u64).div_ceil(workers) as u32;
        for (worker, share) in team.shares[..workers as usize].iter().enumerate() {
            // SAFETY: the previous job has ended, and we stay here until this one has.
            unsafe { share.offer(job, start(worker)..start(worker + 1)) };
        }
        fence(SeqCst);
        for worker in (1..workers as usize).filter(|&worker| team.take_seat(worker)) {
            // SAFETY: we have just taken the seat.
            unsafe { helper::spawn(team.clone(), worker) };
        }
        // SAFETY: only the leader is worker 0.
        self.helped += count - unsafe { team.work(0) };
        let mut spins = 0;
        while team.helped.0.load(Acquire) != self.helped {
            if spins < PATIENT_SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                thread::yield_now();
            }
        }
    }
}
