//! `tcomp tune`

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;

use super::bench::parse_seconds;
use super::failure::{Failure, Outcome};
use super::{DefArgs, console};
use crate::api::Staged;
use crate::{Progress, Tuner};

/// Search schedules by measuring them, and save the best for --schedule
#[derive(Args)]
#[command(after_help = "\
Inputs that are not given are random. Ctrl-C saves the best schedule so far; a second one quits at once.

Example:
  tcomp tune examples/matmul.tc --size M=512,K=512,N=512 --seconds 20
  tcomp bench examples/matmul.tc --size M=512,K=512,N=512 --schedule matmul.schedule")]
pub struct Tune {
    /// How long to search
    #[arg(long, value_name = "S", default_value = "10", value_parser = parse_seconds)]
    seconds: Duration,

    /// Where to save the schedule [default: DEF.schedule]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    out: Option<PathBuf>,

    /// Try the candidates in another order
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,

    #[command(flatten)]
    def: DefArgs,
}

impl Tune {
    pub fn execute(mut self) -> Outcome {
        if self.def.compile.code.schedule.is_some() {
            return Err(Failure::usage("`tune` starts from the default schedule: name the file to write with --out"));
        }
        self.def.compile.start_threads()?;
        self.def.inputs.random = true;
        let kernel = self.def.kernel()?;
        let name = kernel.signature().name();
        let path = self.out.unwrap_or_else(|| format!("{}.schedule", name.replace(['/', '\\'], "_")).into());
        // Before the search, so that its outcome cannot be lost to a mistake in the name.
        Staged::new(&path, |_| Ok(())).map_err(|cause| Failure::file("write", &path, cause))?;
        let mut arguments = self.def.inputs.load(&kernel)?.complete(true)?;

        let interrupted = watch_for_interrupt()?;
        let bar = progress_bar(self.seconds);
        let mut last = None;
        let tuner = Tuner::new(self.seconds).seed(self.seed).on_progress(|progress| {
            bar.set_position(progress.elapsed.as_millis() as u64);
            bar.set_message(format!("{} tried, best {:.2}x", progress.tried, progress.speedup));
            last = Some(*progress);
            if interrupted.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let tuning = tuner.tune(&kernel, arguments.views());
        bar.finish_and_clear();
        tuning?.save(&path)?;
        last.into_iter().try_for_each(|progress| summarise(name, &progress))?;
        console::print(format_args!("saved {}", path.display()))
    }
}

/// A flag that the first Ctrl-C sets. The second ends the process.
fn watch_for_interrupt() -> Outcome<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, flag.clone())
        .and_then(|_| signal_hook::flag::register(SIGINT, flag.clone()))
        .map_err(|cause| Failure::data(format_args!("cannot watch for Ctrl-C: {cause}")))?;
    Ok(flag)
}

/// A bar that counts milliseconds. It is drawn only if stderr is a terminal.
fn progress_bar(budget: Duration) -> ProgressBar {
    let style = ProgressStyle::with_template("tuning {wide_bar} {elapsed}, {msg}");
    let bar = ProgressBar::new(budget.as_millis().try_into().unwrap_or(u64::MAX));
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn summarise(name: &str, progress: &Progress) -> Outcome {
    let Progress { elapsed, tried, rejected, default_time, speedup } = *progress;
    if rejected > 0 {
        console::report(format_args!("warning: {rejected} candidates failed or gave other results, and were dropped"));
    }
    let default_us = default_time.as_secs_f64() * 1e6;
    let best = match speedup > 1.0 {
        true => format!("{:.3} us, {speedup:.2} times as fast", default_us / speedup),
        false => "the default: nothing was measurably faster".into(),
    };
    let seconds = elapsed.as_secs_f64();
    console::print(format_args!(
        "{name}: tried {tried} schedules in {seconds:.1} s\ndefault  {default_us:.3} us\nbest     {best}"
    ))
}
