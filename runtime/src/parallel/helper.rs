//! A rayon job that works for a team, and waits a little for its next loop.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::team::Team;

/// After this long without work, a helper offers its core to other threads between looks.
const EAGER: Duration = Duration::from_micros(30);
/// After this long without work, it leaves.
const LINGER: Duration = Duration::from_micros(200);
/// The same while the leader is within a loop, since another is likely to follow.
const LINGER_IN_LOOP: Duration = Duration::from_millis(2);
/// After this long in all, it queues itself afresh: it may have been started by a `join` that is ready to return.
const SHIFT: Duration = Duration::from_millis(50);
/// The number of looks for work between two readings of the clock.
const LOOKS: u32 = 64;

thread_local! {
    static LINGERING: Cell<bool> = const { Cell::new(false) };
}

/// Queues a helper on the current pool.
///
/// # Safety
/// The caller must hold the worker's seat, which passes to the helper.
pub unsafe fn spawn(team: Arc<Team>, worker: usize) {
    rayon::spawn(move || Helper { team, worker }.run());
}

/// The holder of a seat.
struct Helper {
    team: Arc<Team>,
    worker: usize,
}

impl Helper {
    fn run(self) {
        self.help();
        // Lingering here would hold up the leader itself, or another team's helper further up this stack.
        let may_linger = !LINGERING.get() && thread::current().id() != self.team.leader;
        let started = Instant::now();
        loop {
            if may_linger {
                LINGERING.set(true);
                let still_needed = self.linger(started + SHIFT);
                LINGERING.set(false);
                if still_needed {
                    // SAFETY: we hold the seat, and use it no more.
                    return unsafe { spawn(self.team, self.worker) };
                }
            }
            if self.team.leave_seat(self.worker) {
                return;
            }
            self.help();
        }
    }

    /// Helps with each loop that comes. Returns whether they were still coming at the deadline.
    fn linger(&self, deadline: Instant) -> bool {
        let mut last_work = Instant::now();
        loop {
            let found = self.look_for_work();
            if found {
                self.help();
            }
            // Even a team that always has work must not starve the pool's other jobs.
            rayon::yield_now();
            let now = Instant::now();
            if found {
                last_work = now;
            }
            let idle = now - last_work;
            if idle > LINGER && (idle > LINGER_IN_LOOP || !self.team.is_busy()) {
                return false;
            } else if now > deadline {
                return true;
            } else if idle > EAGER {
                thread::yield_now();
            }
        }
    }

    fn look_for_work(&self) -> bool {
        let share = &self.team.shares[self.worker];
        for _ in 0..LOOKS {
            if share.has_work() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    fn help(&self) {
        // SAFETY: we hold the seat.
        unsafe { self.team.help(self.worker) };
    }
}
