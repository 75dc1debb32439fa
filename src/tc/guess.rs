//! Likely values of sizes, for deciding what pays. Nothing that must be right depends on them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Func, Op, Stage, Subscript};
use crate::base::size::MAX_EXTENT;
use crate::base::{AxisSet, Size, Symbol};

/// An argument of unknown shape is taken to have about this many elements.
const ELEMENTS: f64 = (1 << 20) as f64;
/// And a stage about this many points at most.
const POINTS: f64 = (1 << 30) as f64;
/// The likely length of a range that depends on data.
const RAGGED: f64 = 32.0;
/// The likely length of a sliding window.
const WINDOW: i64 = 3;
/// And of a lone one whose stride is not known either, as the frames of a signal have.
const FRAME: i64 = 40;
/// A parallel axis of up to this length may be the taps of a filter.
const MOST_TAPS: i64 = 11;
/// How often a guess may be doubled.
const MAX_DOUBLINGS: usize = 8;
/// Guesses are left alone while a tensor or a stage is within this factor of its likely size.
const SLACK: f64 = 4.0;
/// Guessed lengths are multiples of this, and at least twice it.
const ROUND: i64 = 16;
/// Once some dimension is guessed to be shorter than this, none is guessed to be more than twice as long as that one.
const SHORT: i64 = 256;
/// The likely value of a stride that is not known.
const STRIDE: i64 = 1 << 12;
/// That of a size or a step about which nothing has been learnt.
const UNKNOWN: i64 = 16;

/// A round length, such that some number of them multiply to about a total.
fn each_of(total: f64, lengths: usize) -> i64 {
    (total.powf(1.0 / lengths.max(1) as f64) / ROUND as f64).round().max(2.0) as i64 * ROUND
}

/// A likely value for each symbol of a function.
#[derive(Clone, Debug, Default)]
pub struct Guess {
    values: FxHashMap<Symbol, i64>,
    /// The sizes that windows have made small.
    small: FxHashSet<Symbol>,
    /// The sizes that count a few rows, and most often just one.
    few: Vec<Symbol>,
}

impl Guess {
    /// Guesses from the signature alone.
    pub fn from_signature(func: &Func) -> Guess {
        let mut values = FxHashMap::default();
        for tensor in func.params.iter().filter_map(|param| param.tensor()) {
            let shape = &func.tensors[tensor].shape;
            let each = each_of(ELEMENTS, shape.iter().filter(|extent| extent.as_constant().is_none()).count());
            for symbol in shape.iter().filter_map(Size::as_symbol) {
                values.entry(symbol).and_modify(|value: &mut i64| *value = each.min(*value)).or_insert(each);
            }
        }
        // A program with tensors of high rank has short dimensions throughout.
        let most = values.values().min().map_or(0, |least| if *least < SHORT { 2 * least } else { i64::MAX });
        values.values_mut().for_each(|value| *value = most.min(*value));
        Guess { values, ..Guess::default() }
    }

    /// Guesses from the signature and from how each size is used.
    pub fn new(func: &Func) -> Guess {
        let mut guess = Guess::from_signature(func);
        func.stages().into_iter().for_each(|stage| guess.learn_generated(stage));
        func.stages().into_iter().for_each(|stage| guess.learn_filled(func, stage));
        let mut tensors: Vec<_> = func.params.iter().filter_map(|param| param.tensor()).collect();
        func.body.iter().for_each(|op| op.walk(&mut |op| tensors.extend(op.defines())));
        tensors.into_iter().for_each(|tensor| guess.limit(&func.tensors[tensor].shape, SLACK * ELEMENTS));
        guess.learn(func, &func.body);
        guess.grow(func);
        guess
    }

    /// A stage that computes with its indices, as one that draws random numbers does, stands in for an argument. So the
    /// `size` parameters that give their ranges are as long as an argument's dimensions.
    fn learn_generated(&mut self, stage: &Stage) {
        let values = stage.body.iter().filter_map(|(id, _)| stage.body.exact(id));
        let counted: AxisSet = values.map(|size| size.axes()).collect();
        let extents = self.extents(stage);
        let open = |axis: usize| {
            let symbol = stage.axes[axis].hi.exact()?.without_offset().as_symbol()?;
            (matches!(symbol, Symbol::Size(_)) && !self.values.contains_key(&symbol)).then_some((axis, symbol))
        };
        let open: Vec<(usize, Symbol)> = counted.iter().filter_map(open).collect();
        let others = extents.iter().product::<f64>() / open.iter().map(|&(axis, _)| extents[axis]).product::<f64>();
        let each = each_of(ELEMENTS / others, open.len());
        self.values.extend(open.into_iter().map(|(_, symbol)| (symbol, each)));
    }

    /// A `size` parameter that says how much of a dimension is read, as of a cache that fills up, is half of it.
    fn learn_filled(&mut self, func: &Func, stage: &Stage) {
        for (_, load) in stage.loads() {
            for (subscript, extent) in load.subscripts.iter().zip(&func.tensors[load.tensor].shape) {
                let Some(Symbol::Axis(axis)) = subscript.exact().and_then(Size::as_symbol) else { continue };
                let Some(end) = stage.axes[axis as usize].hi.exact() else { continue };
                let is_open = |symbol| matches!(symbol, Symbol::Size(_)) && !self.values.contains_key(&symbol);
                let is_added = |symbol: &Symbol| end.linear(*symbol).is_some_and(|(times, _)| times == 1.into());
                let sizes = (0..func.sizes.len() as u32).map(Symbol::Size);
                if let Ok(size) = sizes.filter(|&size| is_open(size)).filter(is_added).exactly_one()
                    && !extent.any_symbol(is_open)
                {
                    self.values.insert(size, (self.value(extent) as i64 / 2).max(1));
                }
            }
        }
    }

    /// Lengthens what is not a window, if short windows have left no work worth sharing among threads.
    fn grow(&mut self, func: &Func) {
        let points = |guess: &Guess| func.stages().iter().map(|stage| guess.points(stage)).fold(0.0, f64::max);
        for _ in 0..MAX_DOUBLINGS {
            if self.small.is_empty() || points(self) >= ELEMENTS / SLACK {
                return;
            }
            let sizes = self.values.iter_mut().filter(|(symbol, _)| matches!(symbol, Symbol::Size(_)));
            sizes.filter(|(symbol, _)| !self.small.contains(symbol)).for_each(|(_, value)| *value *= 2);
        }
    }

    /// Shortens the unknown ones of some lengths, until their product is at most some number.
    fn limit(&mut self, lengths: &[Size], most: f64) {
        let known: f64 = lengths.iter().filter_map(Size::as_constant).map(|length| length.max(1) as f64).product();
        let symbols: Vec<Symbol> = lengths.iter().filter_map(Size::as_symbol).collect();
        if self.elements(lengths) > most {
            let each = each_of(most / known, symbols.len());
            symbols
                .into_iter()
                .for_each(|symbol| _ = self.values.entry(symbol).and_modify(|value| *value = each.min(*value)));
        }
    }

    fn learn(&mut self, func: &Func, ops: &[Op]) {
        for op in ops {
            match op {
                Op::Stage(stage) => {
                    self.learn_windows(func, stage);
                    self.learn_taps(stage);
                    self.limit(&stage.axes.iter().filter_map(super::Axis::length).collect::<Vec<_>>(), SLACK * POINTS);
                }
                Op::For(sequence) => {
                    let middle = (self.value(&sequence.lo) + self.value(&sequence.hi)) / 2.0;
                    self.values.insert(Symbol::Step(sequence.step), middle as i64);
                    self.learn(func, &sequence.body);
                }
                Op::Group(group) => self.learn(func, &group.body),
                Op::Sort(_) | Op::Assert(_) => {}
            }
        }
    }

    /// Takes as small the length or the radius of each window, and the stride or dilation beside it.
    fn learn_windows(&mut self, func: &Func, stage: &Stage) {
        let windows = AxisSet::from_iter((0..stage.axes.len()).filter(|&axis| stage.is_window(axis)));
        let (mut lengths, mut steps, mut is_strided) = (Vec::new(), Vec::new(), false);
        for range in windows.iter().map(|axis| &stage.axes[axis]) {
            lengths.extend(range.hi.exact().cloned().into_iter().chain(range.lo.exact().map(|lo| -lo)));
        }
        for (_, load) in stage.loads() {
            for (subscript, extent) in load.subscripts.iter().zip(&func.tensors[load.tensor].shape) {
                match subscript.exact().filter(|size| size.axes().intersects(windows)) {
                    Some(size) if size.as_symbol().is_some() => lengths.push(extent.clone()),
                    Some(size) => {
                        let step = |axis: usize| Some(size.linear(Symbol::Axis(axis as u32))?.0);
                        steps.extend(size.axes().iter().filter_map(step));
                        is_strided |=
                            (size.axes() - windows).iter().filter_map(step).any(|by| by.as_symbol().is_some());
                    }
                    None => {}
                }
            }
        }
        let is_own = |size: &&Size| stage.axes.iter().all(|axis| axis.reduced || axis.hi.exact() != Some(size));
        let length = if is_strided && windows.len() == 1 { FRAME } else { WINDOW };
        for (sizes, value) in [(lengths, length), (steps, WINDOW)] {
            let symbols = sizes.iter().filter(is_own).filter_map(Size::as_symbol);
            for symbol in symbols.filter(|one| matches!(one, Symbol::Size(_))) {
                self.values.insert(symbol, value);
                self.small.insert(symbol);
            }
        }
    }

    /// Takes as small the parallel axes that count a filter's taps.
    fn learn_taps(&mut self, stage: &Stage) {
        let images = (0..stage.axes.len()).filter(|&axis| !stage.is_window(axis));
        for (image, taps) in images.filter_map(|axis| Some((axis, stage.slides_along(axis).only()?))) {
            let [Some(image), Some(taps)] = [image, taps].map(|axis| stage.axes[axis].length()) else { continue };
            match (taps.as_symbol(), image.as_symbol()) {
                (Some(size @ Symbol::Size(_)), _) => {
                    self.values.insert(size, WINDOW);
                    self.small.insert(size);
                }
                // The taps are what an image is longer than the other by.
                (None, Some(size @ Symbol::Size(_))) if let Some((step, rest)) = taps.linear(size) => {
                    let length = (WINDOW as f64 - self.value(&rest)) / self.value(&step);
                    self.values.extend((self.value(&step) < 0.0).then_some((size, (length as i64).max(1))));
                }
                _ => {}
            }
        }
    }

    /// These guesses, with some sizes changed.
    pub fn assuming(&self, sizes: &[Symbol], value: i64) -> Guess {
        let mut guess = self.clone();
        guess.values.extend(sizes.iter().map(|size| (*size, value)));
        guess
    }

    /// These guesses, where some sizes count a few rows.
    pub fn with_few_rows(&self, sizes: &[Symbol], rows: i64) -> Guess {
        Guess { few: sizes.to_vec(), ..self.assuming(sizes, rows) }
    }

    /// The axes of a stage that run over a few rows, and most often just one.
    pub fn few_rows(&self, stage: &Stage) -> AxisSet {
        let counted_by = |axis: usize| stage.axes[axis].length()?.as_symbol();
        stage.parallel_axes().filter(|&axis| counted_by(axis).is_some_and(|size| self.few.contains(&size)))
    }

    /// These guesses, with rows of some size made short, and so many more of them that the work stays the same.
    pub fn with_short_rows(&self, func: &Func, size: Symbol, length: i64) -> Guess {
        let shapes = func.params.iter().filter_map(|param| Some(&func.tensors[param.tensor()?].shape));
        let mut symbols = shapes.filter(|shape| shape.contains(&size.into())).flatten().filter_map(Size::as_symbol);
        let times = (self.value(&size.into()) as i64 / length).max(1);
        let mut guess = self.assuming(&[size], length);
        if let Some(rows) = symbols.find(|other| *other != size) {
            guess.values.insert(rows, self.value(&rows.into()) as i64 * times);
        }
        guess
    }

    /// The likely value of an expression.
    pub fn value(&self, size: &Size) -> f64 {
        self.with_axes(size, &[])
    }

    /// The likely number of elements of a shape.
    pub fn elements(&self, shape: &[Size]) -> f64 {
        shape.iter().map(|extent| self.value(extent)).product()
    }

    fn with_axes(&self, size: &Size, middles: &[f64]) -> f64 {
        let value = |symbol| match symbol {
            Symbol::Axis(axis) => middles.get(axis as usize).map_or(0, |middle| *middle as i64),
            Symbol::Stride(_) => STRIDE,
            Symbol::Local(_) => self.values.get(&symbol).copied().unwrap_or(0),
            _ => self.values.get(&symbol).copied().unwrap_or(UNKNOWN),
        };
        size.evaluate(&value).unwrap_or(MAX_EXTENT) as f64
    }

    /// The likely value of an expression at the middle of a stage's ranges.
    pub fn at_middle(&self, stage: &Stage, size: &Size) -> f64 {
        self.with_axes(size, &self.extents_and_middles(stage).1)
    }

    /// The likely length of each axis of a stage: at least 1.
    pub fn extents(&self, stage: &Stage) -> Vec<f64> {
        self.extents_and_middles(stage).0
    }

    fn extents_and_middles(&self, stage: &Stage) -> (Vec<f64>, Vec<f64>) {
        let mut middles = Vec::new();
        let extent = |axis: &super::Axis| {
            let (lo, length) = match (&axis.lo, &axis.hi) {
                (Subscript::Exact(lo), Subscript::Exact(hi)) => {
                    (self.with_axes(lo, &middles), self.with_axes(&(hi - lo), &middles).max(1.0))
                }
                _ => (0.0, RAGGED),
            };
            middles.push(lo + (length - 1.0) / 2.0);
            length
        };
        (stage.axes.iter().map(extent).collect(), middles)
    }

    /// The likely number of points of a stage.
    pub fn points(&self, stage: &Stage) -> f64 {
        self.extents(stage).iter().product()
    }
}

impl Stage {
    /// The parallel axes that a reduction axis shares a subscript with.
    pub fn slides_along(&self, axis: usize) -> AxisSet {
        if !self.axes[axis].reduced {
            return AxisSet::EMPTY;
        }
        let sharing: AxisSet = self.exact_reads().map(Size::axes).filter(|axes| axes.contains(axis)).collect();
        sharing & self.parallel_axes()
    }

    /// Whether an axis is a reduction that slides along a parallel axis, and is the short one of the two.
    ///
    /// In the gradient of a filter it is the other way round: the taps are parallel, and the whole image is reduced.
    pub fn is_window(&self, axis: usize) -> bool {
        let length = |axis: usize| self.axes[axis].length().and_then(|length| length.as_constant());
        let is_tap = |other: usize| match length(other) {
            Some(taps) => taps <= MOST_TAPS && length(axis).is_none_or(|own| own > taps),
            None => length(axis).is_none_or(|own| own > MOST_TAPS) && self.sums_over_a_batch(),
        };
        !self.slides_along(axis).iter().all(is_tap)
    }

    /// Whether several tensors meet in a sum over the first dimension of each, for some channels. That is how the
    /// gradient of a filter differs from a convolution, if no lengths are known.
    fn sums_over_a_batch(&self) -> bool {
        let is_plain =
            |axis: usize| self.exact_reads().all(|size| !size.axes().contains(axis) || size.axes().len() == 1);
        let of_terms = self.loads().filter(|(_, load)| {
            load.subscripts.iter().any(|subscript| !subscript.axes().is_subset(self.parallel_axes()))
        });
        let firsts = of_terms.map(|(_, load)| load.subscripts[0].axes().only()).collect_vec();
        let is_batch = |axis: usize| self.axes[axis].reduced && is_plain(axis);
        firsts.len() > 1
            && firsts.iter().all_equal_value().is_ok_and(|first| first.is_some_and(is_batch))
            && self.parallel_axes().iter().any(is_plain)
    }
}
