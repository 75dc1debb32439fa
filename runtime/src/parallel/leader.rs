//! The calling thread's part in a parallel loop: it chooses the workers, does its share, and times it.

use std::ffi::c_void;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::share::Job;
use super::sizing::{LoopKey, Sizing, Staffing, WORK_PER_WAKING};
use super::team::Team;
use crate::abi::Tasks;

/// How often the leader looks for the end of a loop before it looks in every share for tasks that no one has claimed.
const SPINS_BEFORE_SWEEP: u32 = 32;
/// And before it starts to offer its core to a helper that has none.
const PATIENT_SPINS: u32 = 2000;
/// A loop that seems too short to share is checked after this part of its tasks.
const TRIAL_PART: u32 = 8;

/// The right to start loops on a team.
pub struct Leader {
    team: Arc<Team>,
    /// What [`Team::helped`] comes to when every loop so far has ended.
    helped: u64,
    sizing: Sizing,
    /// The latest reading of the clock: between loops, the end of the last.
    clock: Instant,
}

impl Leader {
    pub fn new(workers: usize) -> Leader {
        let sizing = Sizing::new(workers, super::pool::processors());
        Leader { team: Arc::new(Team::new(workers)), helped: 0, sizing, clock: Instant::now() }
    }

    pub fn workers(&self) -> usize {
        self.team.shares.len()
    }

    /// Runs the tasks `0..count`.
    ///
    /// # Safety
    /// The tasks must be safe to run on any thread, as any of this team's workers.
    pub unsafe fn run(&mut self, count: i64, tasks: Tasks, environment: *const c_void) {
        let key = LoopKey::new(tasks as usize, environment.addr(), count);
        let pause = self.lap();
        self.sizing.pause(pause);
        let staffing = self.sizing.staffing(key);
        let mut work = Duration::ZERO;
        for first in (0..count).step_by(u32::MAX as usize) {
            let job = Job { tasks, environment, first };
            let length = u32::try_from(count - first).unwrap_or(u32::MAX);
            // SAFETY: passed on from our caller.
            work += unsafe {
                if staffing.workers == 1 { self.try_alone(job, length) } else { self.share(job, length, staffing) }
            };
        }
        self.sizing.record(key, work);
    }

    /// The time since the clock was last read.
    fn lap(&mut self) -> Duration {
        let earlier = std::mem::replace(&mut self.clock, Instant::now());
        self.clock - earlier
    }

    /// Runs a job on this thread, unless its first tasks show that it has grown since its last run. Returns its work.
    ///
    /// # Safety
    /// As for [`Leader::run`].
    unsafe fn try_alone(&mut self, job: Job, count: u32) -> Duration {
        let trial = count.div_ceil(TRIAL_PART);
        // SAFETY: only the leader is worker 0, and the two parts of the job have no task in common.
        unsafe {
            job.run(0..trial, 0);
            let work = self.lap();
            if trial == count {
                work
            } else if work > WORK_PER_WAKING {
                let rest = Job { first: job.first + i64::from(trial), ..job };
                work + self.share(rest, count - trial, self.sizing.everyone())
            } else {
                job.run(trial..count, 0);
                work + self.lap()
            }
        }
    }

    /// Runs a job with helpers. Returns its work, as judged from this thread's part.
    ///
    /// # Safety
    /// As for [`Leader::run`].
    pub unsafe fn share(&mut self, job: Job, count: u32, staffing: Staffing) -> Duration {
        // SAFETY: the previous job has ended, and we stay here until this one has.
        unsafe { self.team.begin_loop(job, count, staffing.workers.min(count as usize)) };
        if self.team.recruit() {
            // The time to wake helpers is no part of the work.
            self.lap();
        }
        // SAFETY: only the leader is worker 0.
        let own = unsafe { self.team.work(0) };
        let working = self.lap();
        self.helped += u64::from(count) - own;
        self.finish();
        self.team.end_loop(staffing.wait);
        // Others' tasks may be far longer than ours, so the work is at least the time that the loop took.
        let whole = working + self.lap();
        whole.max(working.saturating_mul(count) / own.max(1) as u32)
    }

    /// Waits for the tasks that helpers have claimed, and runs any others.
    fn finish(&mut self) {
        let mut spins = 0;
        while self.team.helped() != self.helped {
            if spins == SPINS_BEFORE_SWEEP {
                // SAFETY: we are the leader.
                self.helped -= unsafe { self.team.sweep() };
            }
            if spins < PATIENT_SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                thread::yield_now();
            }
        }
    }
}
