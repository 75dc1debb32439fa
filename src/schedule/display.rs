//! A schedule as `explain` shows it.

use std::fmt;

use itertools::Itertools;

use super::plan::{Nest, Schedule, Span, Step, Variant};
use crate::base::size::MAX_BOUND;
use crate::base::{Size, Symbol};
use crate::tc::DotKind;

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "loops:")?;
        self.steps(f, &self.steps, 1)?;
        self.notes.iter().unique().try_for_each(|note| writeln!(f, "threads: {note}"))?;
        let list = |buffers: &[(String, Vec<Size>)]| {
            let each = |(name, shape): &(String, Vec<Size>)| {
                format!("{name} [{}]", shape.iter().map(|size| self.show(size)).join(", "))
            };
            if buffers.is_empty() { "none".to_owned() } else { buffers.iter().map(each).unique().join("; ") }
        };
        writeln!(f, "stored whole: {}", list(&self.stored))?;
        writeln!(f, "stored a tile at a time: {}", list(&self.tiled))?;
        let [shared, each] = [&self.shared_bytes, &self.worker_bytes].map(|bytes| self.show(bytes));
        writeln!(f, "workspace: {shared} bytes, and {each} for each thread")?;
        let values = |variant: &Variant| match variant.values.clone().into_inner() {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        let Some(first) = self.variants.first() else { return Ok(()) };
        let all = self.variants.iter().map(values).join(", ");
        let sizes = first.sizes.iter().map(|&size| self.show(&size.into())).join(" = ");
        writeln!(f, "other loops run if {sizes} is {all}")
    }
}

impl Schedule {
    fn show(&self, size: &Size) -> String {
        size.show(&|symbol| self.names.get(&symbol).cloned().unwrap_or_else(|| symbol.to_string()))
    }

    fn range(&self, span: &Span) -> String {
        format!("{}:{}", self.show(&span.lo), self.show(&(&span.lo + &span.len)))
    }

    fn steps(&self, f: &mut fmt::Formatter<'_>, steps: &[Step], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for step in steps {
            match step {
                Step::Assert(assert) => writeln!(f, "{indent}check {} >= 0", self.show(&assert.holds))?,
                Step::Repeat { symbol, span, condition, body } => {
                    let each = format!("for {} in {}", self.show(&(*symbol).into()), self.range(span));
                    match (condition.as_ref().map(|at| self.show(at)), span.len.as_constant()) {
                        (None, _) => writeln!(f, "{indent}{each}")?,
                        (Some(flag), Some(1)) => writeln!(f, "{indent}if `{flag}` is true")?,
                        (Some(flag), Some(MAX_BOUND)) => writeln!(f, "{indent}while `{flag}` is true")?,
                        (Some(flag), _) => writeln!(f, "{indent}{each}, while `{flag}` is true")?,
                    }
                    self.steps(f, body, depth + 1)?;
                }
                Step::Tiles { counters, body, .. } if counters.is_empty() => self.steps(f, body, depth)?,
                Step::Tiles { counters, body, .. } => {
                    let each = |(symbol, count): &(Symbol, Size)| {
                        format!("{} in 0:{}", self.show(&Size::from(*symbol)), self.show(count))
                    };
                    let how = if step.is_parallel() { "in parallel" } else { "on one thread" };
                    writeln!(f, "{indent}{how}, for {}", counters.iter().map(each).join(", "))?;
                    self.steps(f, body, depth + 1)?;
                }
                Step::Read { .. } => {}
                Step::Sort(sorting) => writeln!(f, "{indent}{} of {}", sorting.work.description(), sorting.name)?,
                Step::Nest(nest) => self.nest(f, nest, &indent)?,
            }
        }
        Ok(())
    }

    fn nest(&self, f: &mut fmt::Formatter<'_>, nest: &Nest, indent: &str) -> fmt::Result {
        let stage = &nest.stage;
        let tile = &nest.tile;
        let outputs = stage.outputs.iter().map(|output| &nest.views[&output.tensor].name).unique().join(", ");
        let pairs = match stage.dot_kind() {
            Some(DotKind::Pairs) => ", two terms at a time",
            Some(DotKind::Quads | DotKind::SmallQuads) => ", four terms at a time",
            None => "",
        };
        let narrow = nest.narrow.map(|bytes| format!(", in {}-bit lanes", 8 * bytes)).unwrap_or_default();
        let part = if nest.part.is_some() { ", where it is in this part" } else { "" };
        writeln!(f, "{indent}{outputs}{pairs}{narrow}{part}")?;
        for &axis in &nest.order {
            let verb = if stage.axes[axis].reduced { "reduce" } else { "for" };
            let range = nest.spans[axis].as_ref().map_or("a range that varies".to_owned(), |span| self.range(span));
            let step = match (tile.vector == Some(axis), tile.unroll[axis]) {
                (true, count) => format!(", {count} x {} lanes at a time", tile.lanes),
                (false, 1) => String::new(),
                (false, count) => format!(", {count} at a time"),
            };
            writeln!(f, "{indent}  {verb} {} in {range}{step}", stage.axes[axis].name)?;
        }
        if let Some(channels) = &nest.channels {
            writeln!(f, "{indent}  or two taps at a time, if {} fits in one vector", self.show(channels))?;
        }
        if let Some(companion) = &nest.companion {
            writeln!(f, "{indent}  and on the elements of each step")?;
            self.nest(f, &companion.nest, &format!("{indent}    "))?;
        }
        let reads =
            stage.loads().filter(|(_, load)| load.padding.is_none()).map(|(_, load)| (load.tensor, load.unproved));
        let accesses = reads.chain(stage.outputs.iter().map(|output| (output.tensor, output.unproved)));
        let checked = accesses
            .filter(|(_, unproved)| *unproved != 0)
            .map(|(tensor, _)| &nest.views[&tensor].name)
            .unique()
            .join(", ");
        if checked.is_empty() { Ok(()) } else { writeln!(f, "{indent}  checks subscripts of {checked}") }
    }
}
