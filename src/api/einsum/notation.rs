//! Reads NumPy's einsum notation, and matches it with the operands' shapes.

use itertools::Itertools;

use crate::api::error::{Result, bail};

/// An index: a letter's position in [`LETTERS`], or beyond those, a dimension of the ellipsis counted from the right.
pub type Label = usize;

/// In the order of an implicit output.
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// TC's greatest rank.
const MAX_RANK: usize = 32;
/// The number of labels.
pub const LABELS: usize = LETTERS.len() + MAX_RANK;

/// A specification with its ellipses written out and its output explicit.
pub struct Contraction {
    /// The label of each dimension of each operand.
    pub inputs: Vec<Vec<Label>>,
    /// The label of each dimension of the result.
    pub output: Vec<Label>,
    /// The extent of each label, after broadcasting: 1 if it is unused.
    pub extents: [usize; LABELS],
}

/// The name of a label in TC.
pub fn name(label: Label) -> String {
    LETTERS.get(label..=label).map_or_else(|| format!("dots{}", label - LETTERS.len()), str::to_owned)
}

/// The subscripts of one tensor.
struct Term {
    letters: Vec<Label>,
    /// The number of letters before the ellipsis, if there is one.
    ellipsis: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> Result<Term> {
        let (before, after) = text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
        let label = |character| match LETTERS.find(character) {
            Some(label) => Ok(label),
            None if character == '.' => bail!(Program, "einsum: `{text}` has a `.` that is not part of one `...`"),
            None => bail!(Program, "einsum: subscripts are letters, but `{text}` has `{character}`"),
        };
        let labels = |text: &str| text.chars().filter(|&character| character != ' ').map(label).try_collect();
        let mut letters: Vec<Label> = labels(before)?;
        let ellipsis = after.map(|_| letters.len());
        letters.extend(labels(after.unwrap_or_default())?);
        Ok(Term { letters, ellipsis })
    }

    /// The labels, with the ellipsis standing for so many dimensions.
    fn expand(&self, dots: usize) -> Vec<Label> {
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        let dots = (0..dots).rev().map(|from_right| LETTERS.len() + from_right);
        before.iter().copied().chain(dots).chain(after.iter().copied()).collect()
    }
}

impl Contraction {
    pub fn parse(specification: &str, shapes: &[&[usize]]) -> Result<Contraction> {
        let (inputs, output) = match specification.split_once("->") {
            Some((inputs, output)) => (inputs, Some(Term::parse(output)?)),
            None => (specification, None),
        };
        let terms: Vec<Term> = inputs.split(',').map(Term::parse).try_collect()?;
        if terms.len() != shapes.len() {
            bail!(Argument, "einsum: `{specification}` names {} operands, but {} are given", terms.len(), shapes.len())
        }
        let mut contraction = Contraction { inputs: Vec::new(), output: Vec::new(), extents: [1; LABELS] };
        let mut most_dots = 0;
        for (number, (term, shape)) in terms.iter().zip(shapes).enumerate() {
            let (rank, letters) = (shape.len(), term.letters.len());
            if rank > MAX_RANK {
                bail!(Shape, "einsum: operand {number} has rank {rank}, and the limit is {MAX_RANK}")
            } else if rank < letters || (rank > letters && term.ellipsis.is_none()) {
                bail!(Shape, "einsum: operand {number} has rank {rank}, but {letters} subscripts in `{specification}`")
            }
            most_dots = most_dots.max(rank - letters);
            contraction.add_input(term.expand(rank - letters), shape)?;
        }
        let uses = terms.iter().flat_map(|term| &term.letters).copied().counts();
        let once = (0..LETTERS.len()).filter(|label| uses.get(label) == Some(&1));
        let output = output.unwrap_or_else(|| Term { letters: once.collect(), ellipsis: Some(0) });
        if let Some(&label) = output.letters.iter().duplicates().next() {
            bail!(Program, "einsum: the output of `{specification}` has `{}` twice", name(label))
        } else if let Some(&label) = output.letters.iter().find(|label| !uses.contains_key(label)) {
            bail!(Program, "einsum: the output of `{specification}` has `{}`, which no operand has", name(label))
        } else if most_dots > 0 && output.ellipsis.is_none() {
            bail!(Shape, "einsum: the output of `{specification}` needs a `...` for the operands' other dimensions")
        }
        contraction.output = output.expand(most_dots);
        Ok(contraction)
    }

    /// An extent of 1 broadcasts against other operands, but the sides of a diagonal must be equal.
    fn add_input(&mut self, labels: Vec<Label>, shape: &[usize]) -> Result<()> {
        let number = self.inputs.len();
        for (dimension, (&label, &extent)) in labels.iter().zip(shape).enumerate() {
            let diagonal = labels[..dimension].iter().position(|&earlier| earlier == label);
            let known = diagonal.map_or(self.extents[label], |earlier| shape[earlier]);
            if known != extent && (diagonal.is_some() || (known != 1 && extent != 1)) {
                let index = LETTERS.get(label..=label).unwrap_or("...");
                bail!(
                    Shape,
                    "einsum: `{index}` is {extent} in dimension {dimension} of operand {number}, but {known} before"
                )
            } else if extent != 1 {
                self.extents[label] = extent;
            }
        }
        self.inputs.push(labels);
        Ok(())
    }
}
