//! The bounds pass on one stage: its ranges, accesses and narrowed indices.

use cranelift_entity::EntityRef;

use super::demand::certain_depths;
use super::numeric::Values;
use super::{Prover, vast};
use crate::base::size::{Atom, Interval};
use crate::base::{AxisSet, Place, ScalarType, Size, Symbol};
use crate::tc::{Assert, Binary, Combiner, ExprId, FaultKind, Load, Node, Site, Stage, Subscript, TensorId};

/// What is known of the points of a stage.
struct Domain {
    /// The steps, then the axes whose intervals are known.
    ranges: Vec<(Symbol, Interval)>,
    /// The lengths of the leading axes whose ranges depend on no axis or data.
    lengths: Vec<Size>,
    /// The values of each node.
    nodes: Vec<Values>,
}

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
struct Use {
    /// At every point of this many leading axes, if that is sure.
    depth: Option<usize>,
    place: Place,
}

impl Prover<'_> {
    pub(super) fn stage(&mut self, stage: &mut Stage) {
        let mut domain = self.domain(stage);
        if self.limits.tame(stage, self.tensors) {
            domain = self.domain(stage);
        }
        self.require_terms_to_choose_from(stage, &domain);
        let written = Use { depth: Some(stage.parallel_rank()), place: stage.place };
        for output in &mut stage.outputs {
            if output.subscripts.iter().any(|subscript| vast::is_vast(&self.tensors[output.tensor], subscript)) {
                self.overflow(written, &domain);
            }
            output.unproved = self.access(output.tensor, &output.subscripts, written, &domain);
        }
        let depths = certain_depths(stage);
        let mut changed: Vec<Option<Node>> = Vec::with_capacity(depths.len());
        for (id, _) in stage.body.iter() {
            changed.push(self.node(stage, id, Use { depth: depths[id.index()], place: stage.body.place(id) }, &domain));
        }
        if changed.iter().any(Option::is_some) {
            stage.replace_nodes(changed);
        }
    }

    /// Makes it an error to reach an expression that cannot be evaluated, or the statement if that is not sure.
    fn overflow(&mut self, at: Use, domain: &Domain) {
        let when = domain.lengths.iter().take(at.depth.unwrap_or(usize::MAX)).cloned().collect();
        self.checks.require(Assert { holds: (-1).into(), when, site: Site::overflow(at.place), values: vec![] });
    }

    /// Asserts that some expressions are far from overflowing at every point.
    fn require_room(&mut self, parts: Vec<Size>, place: Place, domain: &Domain) {
        for part in parts.iter().filter(|part| !self.limits.has_room(part)) {
            let Interval { first, last } = part.interval(&domain.ranges);
            for holds in [first + vast::MAX_PART, -last + vast::MAX_PART] {
                let (when, site) = (domain.lengths.clone(), Site::overflow(place));
                self.checks.insist(Assert { holds, when, site, values: vec![] });
            }
        }
    }

    fn domain(&mut self, stage: &Stage) -> Domain {
        let mut ranges = self.checks.steps.clone();
        for (axis, number) in stage.axes.iter().zip(0..) {
            let symbol = Symbol::Axis(number);
            let [lo, hi] = [&axis.lo, &axis.hi].map(|bound| match bound {
                Subscript::Exact(size) if !size.has_axes() => Some(self.limit_bound(&axis.name, size, stage.place)),
                Subscript::Exact(size) => self.limits.of(size),
                Subscript::Data(id) => {
                    Some(Values::of(stage.body[*id].ty)).filter(|values| values.within(Values::INT64))
                }
            });
            self.limits.declare(symbol, lo.unwrap_or(Values::INT64), hi.unwrap_or(Values::INT64));
            if let (Some(lo), Some(hi)) = (lo, hi) {
                let end = |bound: &Subscript, extreme| bound.exact().cloned().unwrap_or(Size::constant(extreme as i64));
                ranges.push((symbol, Interval::up_to(&end(&axis.lo, lo.0), &end(&axis.hi, hi.1))));
            }
        }
        let lengths = stage.axes.iter().map_while(|axis| axis.length()).collect();
        Domain { ranges, lengths, nodes: self.limits.of_nodes(&stage.body) }
    }

    /// Asserts that `argmin` and `argmax` have something to choose from, and that they can name their choice.
    fn require_terms_to_choose_from(&mut self, stage: &Stage, domain: &Domain) {
        let name = stage.reductions.iter().find_map(|reduction| match reduction.combiner {
            Combiner::ArgMin => Some("argmin"),
            Combiner::ArgMax => Some("argmax"),
            _ => None,
        });
        let rank = stage.parallel_rank();
        let (Some(name), Some(length)) = (name, domain.lengths.get(rank)) else { return };
        let message = format!("`{name}` has nothing to choose from: the range of `{}` is empty", stage.axes[rank].name);
        let site = Site { kind: FaultKind::Arithmetic, message, place: stage.place };
        self.checks.require(Assert { holds: length - 1, when: domain.lengths[..rank].to_vec(), site, values: vec![] });
        self.fits_int32(&Size::axis(rank), Use { depth: Some(rank + 1), place: stage.place }, domain);
    }

    /// What should stand in the place of a node, if it should change.
    fn node(&mut self, stage: &Stage, id: ExprId, at: Use, domain: &Domain) -> Option<Node> {
        match &stage.body[id].node {
            Node::Load(load) => {
                let at = Use { depth: at.depth.filter(|_| load.padding.is_none()), ..at };
                let unproved = self.access(load.tensor, &load.subscripts, at, domain);
                let padding = load.padding.filter(|_| unproved != 0);
                let same = (unproved, padding) == (load.unproved, load.padding);
                (!same).then(|| Node::Load(Load { unproved, padding, ..load.clone() }))
            }
            Node::Narrow(wide, _) => {
                let fits = domain.nodes[wide.index()].within(Values::of(ScalarType::I32))
                    || matches!(&stage.body[*wide].node, Node::Exact(size) if self.fits_int32(size, at, domain));
                fits.then_some(Node::Cast(*wide))
            }
            // The high half of a small index, which would otherwise keep its stage to 64-bit lanes.
            &Node::Binary(Binary::Shr, index, by) if stage.body.exact(index).and(stage.body.integer(by)).is_some() => {
                (domain.nodes[id.index()] == Values(0, 0)).then_some(Node::Const(0))
            }
            Node::Exact(size) if size.overflows() => {
                self.overflow(at, domain);
                Some(Node::Const(0))
            }
            Node::Compare(..) => {
                let difference = stage.body.index_form(id).filter(|difference| difference.has_axes())?;
                self.require_room([self.limits.parts(&difference), vec![difference]].concat(), at.place, domain);
                None
            }
            _ => None,
        }
    }

    /// The dimensions of an access that must be checked as it runs.
    fn access(&mut self, tensor: TensorId, subscripts: &[Subscript], at: Use, domain: &Domain) -> u32 {
        let tensor = &self.tensors[tensor];
        let mut unproved = 0;
        for (dimension, (subscript, extent)) in subscripts.iter().zip(&tensor.shape).enumerate() {
            let safe = match subscript {
                Subscript::Exact(index) => self.confine(index, &Interval::up_to(&0.into(), extent), at, domain, || {
                    (Site::out_of_bounds(&tensor.name, tensor.batch_rank, dimension, at.place), vec![extent.clone()])
                }),
                Subscript::Data(id) => {
                    let least_extent = self.limits.of(extent).map_or(0, |extent| extent.0);
                    domain.nodes[id.index()].within(Values(0, least_extent - 1))
                }
            };
            if let Some(index) = subscript.exact() {
                let whole = (!safe && index.has_axes()).then(|| index.clone());
                self.require_room(self.limits.parts(index).into_iter().chain(whole).collect(), at.place, domain);
            }
            unproved |= u32::from(!safe) << dimension;
        }
        unproved
    }

    fn fits_int32(&mut self, value: &Size, at: Use, domain: &Domain) -> bool {
        let allowed = Interval { first: i64::from(i32::MIN).into(), last: i64::from(i32::MAX).into() };
        self.confine(value, &allowed, at, domain, || {
            let message = "the index or size {0} does not fit in int32".to_owned();
            (Site { kind: FaultKind::Arithmetic, message, place: at.place }, vec![])
        })
    }

    /// Proves or asserts that `value` stays in `allowed`, if either can be done. The error quotes the value first.
    fn confine(
        &mut self,
        value: &Size,
        allowed: &Interval,
        at: Use,
        domain: &Domain,
        error: impl Fn() -> (Site, Vec<Size>),
    ) -> bool {
        let values = self.limits.of(value);
        if let (Some(values), Some(first), Some(last)) =
            (values, allowed.first.as_constant(), allowed.last.as_constant())
            && values.within(Values(first.into(), last.into()))
        {
            return true;
        }
        if !self.limits.is_faithful(value) {
            return false;
        }
        let rooms = |first: &Size, last: &Size| [first - &allowed.first, &allowed.last - last];
        let proved = rooms(value, value).map(|room| room.is_nonnegative(&domain.ranges));
        if proved == [true; 2] {
            return true;
        }
        let Some(when) = at.depth.and_then(|depth| domain.lengths.get(..depth)) else { return false };
        if !reaches_its_interval(value) {
            // It may still fit unless nothing does, as a remainder by the extent will. It is then the first value.
            let fits_if_any =
                proved[0] && (allowed.last.at_least(&allowed.first) - value).is_nonnegative(&domain.ranges);
            if fits_if_any {
                let (site, mut values) = error();
                values.insert(0, allowed.first.clone());
                self.checks.require(Assert { holds: allowed.length() - 1, when: when.to_vec(), site, values });
            }
            return fits_if_any;
        }
        let Interval { first, last } = value.interval(&domain.ranges[self.checks.steps.len()..]);
        for ((holds, end), proved) in rooms(&first, &last).into_iter().zip([&first, &last]).zip(proved) {
            if !proved {
                let (site, mut values) = error();
                values.insert(0, end.clone());
                self.checks.require(Assert { holds, when: when.to_vec(), site, values });
            }
        }
        true
    }
}

/// Whether an expression takes both ends of its `interval` somewhere in a box of axes: it does if it is affine, or if
/// it is monotonic in axes that each occur once.
fn reaches_its_interval(size: &Size) -> bool {
    let (mut affine, mut once) = (AxisSet::EMPTY, AxisSet::EMPTY);
    size.terms().iter().all(|term| {
        let axes = |atom: &Atom| Size::from(atom.clone()).axes();
        let mut varying = term.factors.iter().filter(|atom| !axes(atom).is_empty());
        let Some(atom) = varying.next() else { return true };
        let monotonic = match atom {
            Atom::Symbol(_) => {
                affine |= axes(atom);
                return varying.next().is_none() && !once.intersects(affine);
            }
            Atom::Div(pair) => !pair[1].has_axes() && reaches_its_interval(&pair[0]),
            Atom::Min(all) | Atom::Max(all) => {
                all.iter().filter(|one| one.has_axes()).count() == 1 && all.iter().all(reaches_its_interval)
            }
            _ => false,
        };
        let fresh = !(affine | once).intersects(axes(atom));
        once |= axes(atom);
        monotonic && fresh && varying.next().is_none()
    })
}
