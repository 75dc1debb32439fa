//! Runs a random test once for each of some seeds.
//!
//! `TCOMP_SEEDS=5000` tries that many, `TCOMP_SEEDS=600s` goes on for that long, and `@70` after either starts there.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

fn seeds(default: u64) -> impl Iterator<Item = u64> {
    let setting = std::env::var("TCOMP_SEEDS").unwrap_or(default.to_string());
    let number = |text: &str| text.parse::<u64>().expect("TCOMP_SEEDS is COUNT or SECONDSs, and then perhaps @FIRST");
    let (amount, first) = setting.split_once('@').unwrap_or((&setting, "0"));
    let (count, time) = match amount.strip_suffix('s') {
        Some(seconds) => (usize::MAX, Duration::from_secs(number(seconds))),
        None => (number(amount) as usize, Duration::MAX),
    };
    let start = Instant::now();
    (number(first)..).take(count).take_while(move |_| start.elapsed() < time)
}

/// Tries every seed, and then fails if any did. `test` says whether its case got far enough to be telling, as at
/// least the share `least` of them must.
pub fn for_each_seed(default: u64, least: f64, mut test: impl FnMut(&mut Rng) -> bool) {
    let (mut tried, mut telling, mut failed) = (0, 0, Vec::new());
    for seed in seeds(default) {
        // Printed first, so that `--nocapture` names the seed of a crash or a hang.
        println!("seed {seed}");
        match catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed)))) {
            Ok(is_telling) => telling += u32::from(is_telling),
            Err(_) => failed.push(seed),
        }
        tried += 1;
    }
    println!("tried {tried} cases, of which {telling} were telling");
    assert_eq!(failed, [0; 0], "these seeds failed");
    assert!(f64::from(telling) >= (least * f64::from(tried)).floor(), "only {telling} of {tried} cases were telling");
}
