//! Writes a contraction as a TC def.
//!
//! ```text
//! "ij,jk,k->i"    def einsum(float(8, 9) operand0, float(9, 7) operand1, float(7) operand2) -> (result) {
//!                     step0(j) +=! operand1(j, k) * operand2(k)
//!                     result(i) +=! operand0(i, j) * step0(j)
//!                 }
//! ```
//! A dimension of extent 1 is read at 0, which is all that broadcasting needs.

use itertools::Itertools;

use super::notation::{Contraction, Label, name};
use super::order::{self, Indices, members};
use crate::base::ScalarType;

/// A read of a tensor.
#[derive(Clone)]
struct Factor {
    text: String,
    /// The labels of its dimensions, but for those of extent 1.
    labels: Vec<Label>,
}

impl Factor {
    fn indices(&self) -> Indices {
        set(&self.labels)
    }
}

fn set(labels: &[Label]) -> Indices {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// A name and its subscripts or extents, with no parentheses at rank 0.
fn applied(name: impl ToString, list: impl IntoIterator<Item = String>) -> String {
    let (name, list) = (name.to_string(), list.into_iter().join(", "));
    if list.is_empty() { name } else { format!("{name}({list})") }
}

/// Which extents other than 1 are sizes, and not constants.
#[derive(Clone, Copy)]
pub enum Sizes {
    /// That of this label, if there is one.
    Only(Option<Label>),
    All,
}

/// The source of the def `einsum`, for operands of these shapes.
pub fn write(contraction: &Contraction, element: ScalarType, shapes: &[&[usize]], sizes: Sizes) -> String {
    let Contraction { inputs, output, extents } = contraction;
    let read = |(number, (labels, shape)): (usize, (&Vec<Label>, &&[usize]))| {
        let dimensions = || labels.iter().zip(*shape).map(|(&label, &extent)| (extent != 1).then_some(label));
        let subscripts = dimensions().map(|label| label.map_or("0".into(), name));
        Factor { text: applied(format_args!("operand{number}"), subscripts), labels: dimensions().flatten().collect() }
    };
    let mut factors: Vec<Factor> = inputs.iter().zip(shapes).enumerate().map(read).collect();
    let mut writer = Writer { element, statements: Vec::new() };
    // With no terms at all the result is zero, where partial sums could give infinity times zero.
    if factors.len() > 1 && !extents.contains(&0) {
        factors = writer.all_but_last_step(factors, output, extents);
    }
    writer.result(&factors, output, extents);

    let dimension = |(&label, &extent): (&Label, &usize)| match sizes {
        Sizes::Only(Some(only)) if only == label && extent != 1 => "length".to_owned(),
        Sizes::All if extent != 1 => format!("n_{}", name(label)),
        _ => extent.to_string(),
    };
    let declare = |(number, shape): (usize, &&[usize])| {
        format!("{} operand{number}", applied(element, inputs[number].iter().zip(*shape).map(dimension)))
    };
    let params = shapes.iter().enumerate().map(declare).join(", ");
    format!("def einsum({params}) -> (result) {{\n    {}\n}}\n", writer.statements.join("\n    "))
}

struct Writer {
    element: ScalarType,
    statements: Vec<String>,
}

impl Writer {
    /// Brings the factors down to two.
    fn all_but_last_step(&mut self, mut factors: Vec<Factor>, output: &[Label], extents: &[usize]) -> Vec<Factor> {
        // An index that only one operand has is summed first.
        let needed = set(output) | order::repeated(factors.iter().map(Factor::indices)).0;
        for factor in factors.iter_mut().filter(|factor| factor.indices() & !needed != 0) {
            *factor = self.step(std::slice::from_ref(factor), needed);
        }
        let inputs: Vec<Indices> = factors.iter().map(Factor::indices).collect();
        let mut steps = order::steps(&inputs, set(output), extents);
        let last = steps.pop();
        for step in steps {
            let product = self.step(&step.operands.map(|operand| factors[operand].clone()), step.kept);
            factors.push(product);
        }
        last.iter().flat_map(|step| step.operands).map(|operand| factors[operand].clone()).collect()
    }

    /// Defines a temporary. Its dimensions keep the order that they have in the factors, the shared ones first.
    fn step(&mut self, factors: &[Factor], kept: Indices) -> Factor {
        let shared = order::repeated(factors.iter().map(Factor::indices)).0;
        let all = factors.iter().flat_map(|factor| &factor.labels).copied().unique();
        let labels =
            all.filter(|label| kept >> label & 1 == 1).sorted_by_key(|label| shared >> label & 1 == 0).collect();
        self.temporary(factors, labels)
    }

    fn temporary(&mut self, factors: &[Factor], labels: Vec<Label>) -> Factor {
        let text = applied(format_args!("step{}", self.statements.len()), labels.iter().copied().map(name));
        self.statements.push(format!("{text} {}", self.product(factors, &labels)));
        Factor { text, labels }
    }

    /// An assignment operator and a right side. For `bool`, as in NumPy, a product is "and" and a sum is "or".
    fn product(&self, factors: &[Factor], kept: &[Label]) -> String {
        let (times, sum) = if self.element == ScalarType::Bool { (" & ", "max=!") } else { (" * ", "+=!") };
        let reduces = factors.iter().any(|factor| factor.indices() & !set(kept) != 0);
        // With the cast, a sum of narrow integers wraps as NumPy's does, where it would otherwise be an error.
        let wraps = self.element != ScalarType::Bool && !self.element.is_float() && self.element.bytes() < 4;
        let read = |factor: &Factor| if wraps { format!("int32({})", factor.text) } else { factor.text.clone() };
        format!("{} {}", if reduces { sum } else { "=" }, factors.iter().map(read).join(times))
    }

    fn result(&mut self, factors: &[Factor], output: &[Label], extents: &[usize]) {
        let iterated: Vec<Label> = output.iter().copied().filter(|&label| extents[label] != 1).collect();
        // TC computes narrow types in 32 bits, and NumPy's result has the operands' type.
        let element = self.element;
        let right = match element != ScalarType::Bool && element.bytes() < 4 {
            true => format!("= {element}({})", self.temporary(factors, iterated.clone()).text),
            false => self.product(factors, &iterated),
        };
        let units = members(set(output) & !set(&iterated)).map(|label| format!("{} in 0:1", name(label))).join(", ");
        let clause = if units.is_empty() { units } else { format!(" where {units}") };
        self.statements.push(format!("{} {right}{clause}", applied("result", output.iter().copied().map(name))));
    }
}
