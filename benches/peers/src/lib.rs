//! What the two benchmarks share.

use std::time::Instant;

/// The median time of a call, in seconds, over about `seconds` after a warm-up. Short calls are timed in batches.
pub fn median_time(seconds: f64, mut call: impl FnMut()) -> f64 {
    let mut sample = |calls: u32| {
        let started = Instant::now();
        (0..calls).for_each(|_| call());
        started.elapsed().as_secs_f64() / f64::from(calls)
    };
    sample(1);
    let batch = (5e-6 / sample(1)).clamp(1.0, 1000.0) as u32;
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || started.elapsed().as_secs_f64() < seconds {
        times.push(sample(batch));
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
