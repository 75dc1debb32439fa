//! Describes what a schedule is tuned for, and compares that with a compilation.

use itertools::Itertools;

use crate::api::code::Def;
use crate::api::error::{Result, bail};
use crate::api::tuning::Subject;
use crate::pipeline::Specialisation;

impl Subject {
    #[cfg(feature = "tune")]
    pub fn of(def: &Def, specialisation: &Specialisation) -> Subject {
        Subject {
            def: word(def.signature().name()),
            fingerprint: def.program.fingerprint(def.number),
            cpu: Some(cpu_model()),
            isa: def.target.isa.to_string(),
            setting: setting(def, specialisation),
        }
    }

    /// Refuses a def of another program, or for another CPU.
    pub fn check(&self, def: &Def) -> Result<()> {
        let (name, isa, model) = (word(def.signature().name()), def.target.isa, cpu_model());
        if self.def != name {
            bail!(Schedule, "the schedule is for another program: it was tuned for `{}`, not `{name}`", self.def)
        }
        if self.fingerprint != def.program.fingerprint(def.number) {
            bail!(Schedule, "the schedule is for another program: `{name}` has changed since it was tuned; tune again")
        }
        if self.isa != isa.to_string() {
            bail!(Schedule, "the schedule is for another CPU: it was tuned for {}, not {isa}; tune again", self.isa)
        }
        if let Some(cpu) = self.cpu.as_ref().filter(|cpu| **cpu != model) {
            let advice = "tune again, or delete its `cpu` line to use it here";
            bail!(Schedule, "the schedule is for another CPU: it was tuned on `{cpu}`, but this is `{model}`; {advice}")
        }
        Ok(())
    }

    /// How a compilation differs from the one that was tuned, if it does.
    pub fn mismatch(&self, def: &Def, specialisation: &Specialisation) -> Option<String> {
        let (tuned, given) = (self.setting.join(" "), setting(def, specialisation).join(" "));
        (tuned != given).then(|| format!("it was tuned with `{tuned}`, but this is with `{given}`"))
    }
}

fn setting(def: &Def, specialisation: &Specialisation) -> Vec<String> {
    let size = |(name, value): (&String, &Option<i64>)| match value {
        Some(value) => format!("{}={value}", word(name)),
        None => format!("{}=dynamic", word(name)),
    };
    let signature = def.signature();
    let sizes = signature.sizes.iter().zip(&specialisation.sizes).map(size);
    let bound = signature.bound.iter().map(|(operand, _)| format!("bind:{}", word(operand.name())));
    let flags = [(!def.options.fuse, "no-fuse"), (def.options.patterns.is_some(), "patterns")];
    sizes.chain(bound).chain(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.into())).collect()
}

/// A name as one word of the file. Names in IR text may hold anything.
pub fn word(name: &str) -> String {
    if name.is_empty() { "_".into() } else { name.replace(|c: char| !c.is_ascii_graphic() || "=#-".contains(c), "_") }
}

/// The name that the processor gives itself, or else that of its architecture.
fn cpu_model() -> String {
    let brand = brand().split(|c: char| !c.is_ascii_graphic()).filter(|word| !word.is_empty()).join(" ");
    if brand.is_empty() { std::env::consts::ARCH.into() } else { brand }
}

#[cfg(target_arch = "x86_64")]
fn brand() -> String {
    use std::arch::x86_64::__cpuid;
    const HIGHEST_EXTENDED_LEAF: u32 = 0x8000_0000;
    const BRAND_LEAVES: std::ops::RangeInclusive<u32> = 0x8000_0002..=0x8000_0004;
    let has_brand = __cpuid(HIGHEST_EXTENDED_LEAF).eax >= *BRAND_LEAVES.end();
    let leaves = BRAND_LEAVES.filter(|_| has_brand).map(__cpuid);
    let registers = leaves.flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
    registers.flat_map(u32::to_le_bytes).map(char::from).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn brand() -> String {
    String::new()
}
