//! Proposes schedules near the best one so far.

use fastrand::Rng;
use itertools::Itertools;

use crate::api::tune::subject::word;
use crate::api::tuning::Choices;
use crate::schedule::{Advice, Decision};

/// `choices` with a decision or two changed. `decisions` are those that the scheduler took with them.
///
/// A stage is picked as often as it is costly. Stages that look the same, as layers of one shape do, change together.
pub fn mutate(choices: &Choices, decisions: &[Decision], random: &mut Rng) -> Choices {
    let mut left = random.f64() * decisions.iter().map(|decision| decision.cycles).sum::<f64>();
    let picked = decisions.iter().find_position(|decision| {
        left -= decision.cycles;
        left <= 0.0
    });
    let mut choices = choices.clone();
    let Some((stage, decision)) = picked else { return choices };
    let mut advice = choices.get(&stage).cloned().unwrap_or_default();
    for _ in 0..if random.u8(..3) == 0 { 2 } else { 1 } {
        change(&mut advice, decision, random);
    }
    let looks_the_same = |other: &Decision| {
        (&other.taken, &other.indices, other.cycles) == (&decision.taken, &decision.indices, decision.cycles)
    };
    choices.extend(decisions.iter().positions(looks_the_same).map(|stage| (stage, advice.clone())));
    choices.retain(|_, advice| *advice != Advice::default());
    choices
}

/// Changes one decision, or none if the one picked does not apply. The width of each arm is how often it is picked.
fn change(advice: &mut Advice, Decision { taken, indices, .. }: &Decision, random: &mut Rng) {
    let is_plain = |name: &String| word(name) == *name;
    match random.u8(..12) {
        0 => advice.together = taken.together.map(|together| !together),
        1 => advice.pack = taken.pack.map(|pack| !pack),
        2 => {
            advice.vector = random.choice(indices).map(|(name, _)| name.clone()).filter(is_plain);
            advice.registers = None;
        }
        3..=5 => advice.registers = taken.registers.map(|_| registers(random)),
        6 | 7 if taken.registers.is_some() => {
            let whole = indices.last().map(|(_, length)| *length);
            advice.block = taken.block.or(whole).map(|length| scaled(length, random));
        }
        8 => advice.tiles.clear(),
        _ => {
            if let Some((name, length)) = random.choice(&taken.tiles).filter(|(name, _)| is_plain(name)) {
                advice.tiles.insert(name.clone(), scaled(*length, random));
            }
        }
    }
}

/// A register tile, as vectors and rows, whose sums fit in 12 of 16 registers or in 28 of 32.
fn registers(random: &mut Rng) -> [usize; 2] {
    let vectors = random.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 8]).unwrap_or(1);
    let most = random.choice([12, 12, 28]).unwrap_or(12);
    let rows = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14].into_iter().filter(|rows| rows * vectors <= most).collect_vec();
    [vectors, random.choice(rows).unwrap_or(1)]
}

fn scaled(length: u32, random: &mut Rng) -> u32 {
    let factor = random.choice([0.125, 0.25, 0.5, 0.5, 0.75, 1.5, 2.0, 2.0, 4.0, 16.0]).unwrap_or(1.0);
    ((f64::from(length) * factor).ceil() as u32).max(1)
}
