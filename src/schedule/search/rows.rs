//! Chooses how a nest goes along its vector axis: whether the ends of rows are peeled, and whether lanes are narrow.

use std::borrow::Cow;

use itertools::Itertools;

use crate::base::Size;
use crate::schedule::buffers::blank_view;
use crate::schedule::cost::{NestCost, RowForm, TileShape};
use crate::schedule::job::operands::{Pack, read_packed};
use crate::schedule::job::{Job, Tensors, narrow_lanes, peel, pieces};
use crate::tc::bounds::Limits;
use crate::tc::{Guess, Stage, Tensor};

/// The form that takes the fewest cycles in tiles of some shape, and those cycles.
pub fn choose(cost: &NestCost, shape: TileShape, packs: &[Pack], guess: &Guess, limits: &Limits) -> (RowForm, f64) {
    let plain = (RowForm::default(), cost.cycles(shape));
    let Some(axis) = cost.vector else { return plain };
    let profile = cost.profile;
    let job = profile.job;
    let middle = peel::middle(&job.stage, &job.spans, axis, cost.lanes, guess);
    let narrow = |is_peeled: bool| {
        let has_panels = packs.iter().any(|pack| pack.has_panels(job));
        (narrow_lanes::may_suit(&job.stage, cost.lanes, profile.target) && !has_panels).then_some(())?;
        let (stage, tensors) = with_packs(job, profile.tensors, packs);
        let stage = match middle.as_ref().filter(|_| is_peeled) {
            Some(middle) => pieces::within(&stage, &tensors.views, &middle.ranges),
            None => stage,
        };
        let values = tensors.values(&stage, limits);
        Some(narrow_lanes::narrowed(&stage, &tensors.views, axis, &values)?.0)
    };
    let peelings = [false].into_iter().chain(middle.as_ref().map(|_| true));
    let forms = peelings.flat_map(|peeled| [None, narrow(peeled)].map(|narrow| RowForm { peeled, narrow }));
    let others = forms.filter(|form| *form != RowForm::default()).map(|form| (form, cost.cycles_in(shape, form)));
    others.fold(plain, |best, other| if other.1 < best.1 { other } else { best })
}

/// A job's stage as it will be once it reads its packs, and its tensors with likely views of those.
fn with_packs<'t>(job: &Job, tensors: &'t Tensors, packs: &[Pack]) -> (Stage, Cow<'t, Tensors>) {
    let mut stage = job.stage.clone();
    if packs.is_empty() {
        return (stage, Cow::Borrowed(tensors));
    }
    let mut tensors = tensors.clone();
    let add = |pack: &Pack| {
        let shape = vec![Size::constant(2); pack.subscripts.len()];
        let id = tensors.new_id();
        tensors.views.insert(id, blank_view(&Tensor::new(String::new(), pack.element(&stage), shape)));
        id
    };
    let packed = packs.iter().zip(packs.iter().map(add)).collect_vec();
    read_packed(&mut stage, &packed);
    (stage, Cow::Owned(tensors))
}
