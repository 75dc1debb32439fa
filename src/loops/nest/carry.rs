//! Keeps in registers what one step of a loop writes and the same step or the next one reads.
//!
//! ```text
//! for t in 0:N { Y(t) = pad(Y(t - 1), 0) + A(t) }
//! ```
//! would otherwise wait at each step for its last result to pass through memory. The first step runs apart, and reads
//! memory. So does the last, if the others can leave out a write that the next would only replace.

use super::analysis::Analysis;
use super::code::Code;
use crate::base::{ScalarType, Size, Symbol};
use crate::loops::Value;
use crate::schedule::plan::{Nest, Span, Step};
use crate::tc::{ExprId, Load, Node, Subscript};

/// The most nests in a loop whose values are kept.
const MAX_NESTS: usize = 8;

/// An output, by the positions of its nest in the loop and of itself in the nest.
type Cell = (usize, usize);

/// A loop with reads that can take their values from registers.
pub struct Carrying {
    /// Its nests, with their spans at full length.
    nests: Vec<Nest>,
    /// None of these may be negative, for the spans to be that long.
    conditions: Vec<Size>,
    /// For each nest, the reads and the outputs that they get.
    sources: Vec<Vec<(ExprId, Cell)>>,
}

/// Whether a nest is one whole register tile.
fn is_one_tile(nest: &Nest) -> bool {
    let fills = |(axis, span): (usize, &Option<Span>)| {
        span.as_ref().and_then(Span::longest) == Some(nest.tile.width(axis) as i64)
    };
    nest.spans.iter().enumerate().all(fills)
        && nest.stage.reductions.is_empty()
        && nest.when.is_empty()
        && nest.narrow.is_none()
        && !nest.stage.is_scatter()
}

fn collect_nests(steps: &[Step], nests: &mut Vec<Nest>) -> Option<()> {
    steps.iter().try_for_each(|step| match step {
        Step::Tiles { counters, body, .. } if counters.is_empty() => collect_nests(body, nests),
        Step::Nest(nest) if nests.len() < MAX_NESTS && is_one_tile(nest) => {
            nests.push((**nest).clone());
            Some(())
        }
        _ => None,
    })
}

impl Carrying {
    /// Finds the reads of a loop over `symbol` that can come from registers. `None` if there are none.
    pub fn new(symbol: Symbol, body: &[Step]) -> Option<Carrying> {
        let (mut nests, mut conditions) = (Vec::new(), Vec::new());
        collect_nests(body, &mut nests)?;
        for span in nests.iter_mut().flat_map(|nest| nest.spans.iter_mut().flatten()) {
            let full = Span::new(span.lo.clone(), span.longest()?.into());
            conditions.push(&std::mem::replace(span, full).len - &span.len);
        }
        let mut bases = nests.iter().flat_map(|nest| nest.views.values()).map(|view| &view.base);
        (!bases.any(|base| base.uses(symbol)) && !conditions.iter().any(|size| size.uses(symbol))).then_some(())?;
        let sources = |at: usize| {
            let loads = nests[at].stage.loads();
            loads.filter_map(|(id, load)| Some((id, source(&nests, symbol, at, load)?))).collect::<Vec<_>>()
        };
        let sources: Vec<_> = (0..nests.len()).map(sources).collect();
        sources.iter().any(|own| !own.is_empty()).then_some(Carrying { nests, conditions, sources })
    }

    /// Builds the loop. Where its spans are short, `otherwise` does.
    pub fn emit(&self, code: &mut Code, symbol: Symbol, span: &Span, otherwise: impl FnOnce(&mut Code)) {
        match code.all_nonnegative(&self.conditions) {
            Ok(true) => self.steps(code, symbol, span),
            Ok(false) => otherwise(code),
            Err(is_full) => {
                let full = code.arm(|code| {
                    self.steps(code, symbol, span);
                    Vec::new()
                });
                let short = code.arm(|code| {
                    otherwise(code);
                    Vec::new()
                });
                code.builder.choose(is_full, false, [full, short]);
            }
        }
    }

    fn steps(&self, code: &mut Code, symbol: Symbol, span: &Span) {
        code.when_positive(std::slice::from_ref(&span.len), |code| {
            let first = code.at_step(symbol, &span.lo, |code| {
                self.nests
                    .iter()
                    .flat_map(|nest| Analysis::new(nest, code.builder.target()).emit_tile(code, &[], Vec::new()))
                    .collect()
            });
            let replaced = self.replaced_outputs(symbol);
            let middle = &span.len - if replaced.is_empty() { 1 } else { 2 };
            let values = code.repeat(&middle, first, |code, done, values| {
                code.heed_stop();
                code.at_step(symbol, &(done + &span.lo + 1), |code| self.step(code, values, &replaced))
            });
            if !replaced.is_empty() {
                code.guarded(&[middle], values, |code, values| {
                    code.at_step(symbol, &(&span.lo + &span.len - 1), |code| self.step(code, values, &[]))
                });
            }
        });
    }

    /// The outputs that write the same elements at each step, in a buffer whose reads all come from registers.
    fn replaced_outputs(&self, symbol: Symbol) -> Vec<Cell> {
        let is_read_from_memory = |base: &Size| {
            self.nests.iter().zip(&self.sources).any(|(nest, sources)| {
                let mut reads = nest.stage.loads().filter(|(_, load)| nest.views[&load.tensor].base == *base);
                reads.any(|(id, _)| sources.iter().all(|(known, _)| *known != id))
            })
        };
        let writes = |base: &Size| {
            let written =
                self.nests.iter().flat_map(|nest| nest.stage.outputs.iter().map(|one| &nest.views[&one.tensor]));
            written.filter(|view| view.base == *base).count()
        };
        let is_replaced = |&(at, number): &Cell| {
            let nest = &self.nests[at];
            let output = &nest.stage.outputs[number];
            let view = &nest.views[&output.tensor];
            output.subscripts.iter().all(|one| one.exact().is_some_and(|size| !size.uses(symbol)))
                && nest.spans.iter().flatten().all(|span| !span.lo.uses(symbol))
                && view.part.is_none()
                && writes(&view.base) == 1
                && !is_read_from_memory(&view.base)
        };
        self.sources.iter().flatten().map(|(_, cell)| *cell).filter(is_replaced).collect()
    }

    /// A step after the first. `values` are those of every output at every point, from the step before.
    fn step(&self, code: &mut Code, mut values: Vec<Value>, unwritten: &[Cell]) -> Vec<Value> {
        let points = |nest: &Nest| nest.tile.unroll.iter().product::<usize>();
        let start = |(at, output): Cell| {
            self.nests[..at].iter().map(|nest| nest.stage.outputs.len() * points(nest)).sum::<usize>()
                + output * points(&self.nests[at])
        };
        for (at, (nest, sources)) in self.nests.iter().zip(&self.sources).enumerate() {
            // What was written is in bounds, so its read needs no check.
            let (mut nest, mut known) = (nest.clone(), Vec::new());
            let count = points(&nest);
            nest.stage.rebuild(Size::clone, |body, old, mut expr, place| {
                let source = sources.iter().find(|(id, _)| *id == old);
                if let (Node::Load(load), Some(_)) = (&mut expr.node, source) {
                    load.unproved = 0;
                }
                let id = body.add(expr.node, expr.ty, place);
                known.extend(source.map(|(_, cell)| (id, values[start(*cell)..][..count].to_vec())));
                id
            });
            let unwritten = unwritten.iter().filter(|(nest, _)| *nest == at).map(|(_, output)| *output).collect();
            let written = Analysis::new(&nest, code.builder.target()).emit_tile(code, &known, unwritten);
            values[start((at, 0))..][..written.len()].copy_from_slice(&written);
        }
        values
    }
}

/// The output that wrote just the elements that a load reads, if it was the last to write to their buffer.
fn source(nests: &[Nest], symbol: Symbol, reader: usize, load: &Load) -> Option<Cell> {
    let (own, view) = (&nests[reader], &nests[reader].views[&load.tensor]);
    let writes = |at: usize| {
        let outputs = nests[at].stage.outputs.iter().enumerate();
        outputs
            .filter(move |(_, output)| nests[at].views[&output.tensor].base == view.base)
            .map(move |(number, _)| (at, number))
    };
    let (at, number) = (reader..nests.len()).chain(0..reader).flat_map(writes).last()?;
    let (writer, then) = (&nests[at], Size::from(symbol) - i64::from(at >= reader));
    let earlier = |size: &Size| size.replace(symbol, &then);
    let written = writer.stage.outputs[number].subscripts.iter().map(|one| one.map(|id| id, earlier));
    let starts = |nest: &Nest, shift: &dyn Fn(&Size) -> Size| {
        nest.spans.iter().flatten().map(|span| shift(&span.lo)).collect::<Vec<_>>()
    };
    let is_same = written.eq(load.subscripts.iter().cloned())
        && load.subscripts.iter().all(|one| matches!(one, Subscript::Exact(_)))
        && writer.tile == own.tile
        && starts(writer, &earlier) == starts(own, &Size::clone);
    let is_number =
        view.element != ScalarType::Bool && writer.stage.body[writer.stage.outputs[number].value].ty == view.element;
    (is_same && is_number).then_some((at, number))
}
