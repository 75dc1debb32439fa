//! What Rust needs to know of a def's parameters and results.
//!
//! The results of a generic def follow from its body, so they are found by checking instances: one for each combination
//! of element types, and one more for each pack, with that pack a dimension longer.

use itertools::{Itertools, repeat_n};
use tcomp_grammar::base::{Diagnostic, Place, ScalarType, Source};
use tcomp_grammar::rust::Passing;
use tcomp_grammar::sema::{self, Def, DefId, Generic, Instance, Param};

/// Up to this many type parameters, every combination of types is checked: 225 for two, but 3,375 for three.
const MAX_TABULATED: usize = 2;
/// The ranks to try for a pack, until one suits the def. Nearly every def takes the first.
const RANKS: [usize; 7] = [1, 2, 0, 3, 4, 5, 6];
/// How many combinations of those to try: all, for two packs.
const MAX_RANK_TRIALS: usize = RANKS.len() * RANKS.len();

pub struct Signature {
    pub name: String,
    pub place: Place,
    /// As TC.
    pub text: String,
    /// The names of the type parameters.
    pub types: Vec<String>,
    /// The names of the packs.
    pub packs: Vec<String>,
    /// Each combination of types that the def takes, unless there are too many to check.
    pub takes: Option<Vec<Vec<ScalarType>>>,
    pub params: Vec<Operand>,
    pub results: Vec<Operand>,
}

pub struct Operand {
    pub name: String,
    pub passing: Passing,
    pub element: Element,
    pub rank: Rank,
}

pub enum Element {
    Fixed(ScalarType),
    /// The type parameter with this number.
    Parameter(usize),
    /// One type for each of [`Signature::takes`].
    Table(Vec<ScalarType>),
    /// The caller says which, and the call checks it.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Rank {
    Fixed(usize),
    /// That of the pack with this number, and so many more.
    Pack(usize, isize),
    /// No rule was found, as the def takes only some ranks.
    Dynamic,
}

impl Signature {
    /// An error if the def is generic and has no valid instance.
    pub fn of(sources: &[Source], id: DefId, def: &Def) -> Result<Signature, Vec<Diagnostic>> {
        match &def.generic {
            Some(generic) => Signature::of_generic(sources, id, def, generic),
            None => Ok(Signature::of_plain(def)),
        }
    }

    fn of_plain(def: &Def) -> Signature {
        let tensor = |id, is_written| {
            let sema::Tensor { name, element, shape, .. } = &def.tensors[id];
            let passing = Passing::of_tensor(is_written, shape.is_empty());
            Operand { name: name.clone(), passing, element: Element::Fixed(*element), rank: Rank::Fixed(shape.len()) }
        };
        let param = |param: &Param| match *param {
            Param::Input(id) => tensor(id, false),
            Param::Inout(id) => tensor(id, true),
            Param::Size(number) => Operand {
                name: def.sizes[number as usize].clone(),
                passing: Passing::Size,
                element: Element::Fixed(ScalarType::I64),
                rank: Rank::Fixed(0),
            },
        };
        Signature {
            name: def.name.clone(),
            place: def.place,
            text: def.to_string(),
            types: Vec::new(),
            packs: Vec::new(),
            takes: None,
            params: def.params.iter().map(param).collect(),
            results: def.results.iter().map(|&id| tensor(id, true)).collect(),
        }
    }

    /// Starts from the signature of one instance, and opens what the others change.
    fn of_generic(sources: &[Source], id: DefId, def: &Def, generic: &Generic) -> Result<Signature, Vec<Diagnostic>> {
        let valid = valid_instances(sources, id, generic)?;
        let (instance, example) = &valid[0];
        let mut signature = Signature::of_plain(example);
        for (param, pattern) in signature.params.iter_mut().zip(&generic.params) {
            if let Some(number) = pattern.element {
                param.element = Element::Parameter(number);
            }
            if let Some(pack) = pattern.pack {
                param.rank = Rank::Pack(pack, pattern.rank as isize);
                param.passing = Passing::of_tensor(pattern.is_inout, false);
            }
        }

        let types_of = |instance: &Instance| instance.types.iter().flatten().copied().collect_vec();
        let takes = valid.iter().map(|(instance, _)| types_of(instance)).collect_vec();
        let is_tabulated = generic.types.len() <= MAX_TABULATED;
        let longer = (0..generic.packs.len()).map(|pack| with_longer_pack(instance, pack)).collect_vec();
        let longer = sema::check_instances(sources, id, &longer);
        for (number, result) in signature.results.iter_mut().enumerate() {
            let elements = valid.iter().map(|(_, def)| result_of(def, number).element).collect();
            result.element = if is_tabulated { element_rule(&takes, elements) } else { Element::Unknown };
            result.rank = rank_rule(number, instance, example, &longer);
        }
        Ok(Signature {
            place: def.place,
            text: generic.text.clone(),
            types: generic.types.clone(),
            packs: generic.packs.clone(),
            takes: (is_tabulated && !generic.types.is_empty()).then_some(takes),
            ..signature
        })
    }
}

/// The instances that pass the checker, at the first ranks for which any does. Or else the errors of a typical one.
fn valid_instances(sources: &[Source], id: DefId, generic: &Generic) -> Result<Vec<(Instance, Def)>, Vec<Diagnostic>> {
    // Parameters past those that are tabulated take the type of the last that is.
    let varied = repeat_n(ScalarType::ALL, generic.types.len().min(MAX_TABULATED)).multi_cartesian_product();
    let instance = |types: &[ScalarType], ranks: &[usize]| Instance {
        types: (0..generic.types.len()).map(|at| types.get(at).or(types.last()).copied()).collect(),
        ranks: ranks.iter().copied().map(Some).collect(),
    };
    for ranks in repeat_n(RANKS, generic.packs.len()).multi_cartesian_product().take(MAX_RANK_TRIALS) {
        let instances = varied.clone().map(|types| instance(&types, &ranks)).collect_vec();
        let defs = sema::check_instances(sources, id, &instances);
        let valid = instances.into_iter().zip(defs).filter_map(|(instance, def)| Some((instance, def?))).collect_vec();
        if !valid.is_empty() {
            return Ok(valid);
        }
    }
    let typical = instance(&[ScalarType::F32], &vec![RANKS[0]; generic.packs.len()]);
    let (program, entry) = sema::check_all(sources, Some((id, &typical)))?;
    Ok(vec![(typical, program.defs[entry.expect("an instance that passes has a def")].clone())])
}

fn with_longer_pack(instance: &Instance, pack: usize) -> Instance {
    let mut longer = instance.clone();
    longer.ranks[pack] = instance.ranks[pack].map(|rank| rank + 1);
    longer
}

fn result_of(def: &Def, number: usize) -> &sema::Tensor {
    &def.tensors[def.results[number]]
}

/// The simplest rule that gives a result's element type for each combination of types.
fn element_rule(takes: &[Vec<ScalarType>], elements: Vec<ScalarType>) -> Element {
    let follows = |parameter: &usize| takes.iter().map(|types| &types[*parameter]).eq(&elements);
    match (0..takes[0].len()).find(follows) {
        Some(parameter) => Element::Parameter(parameter),
        None if elements.iter().all_equal() => Element::Fixed(elements[0]),
        None => Element::Table(elements),
    }
}

/// How a result's rank follows the packs, from an instance, its def, and the defs that have one pack longer.
fn rank_rule(number: usize, instance: &Instance, def: &Def, longer: &[Option<Def>]) -> Rank {
    let rank_in = |def| result_of(def, number).shape.len();
    let rank = rank_in(def);
    let Some(ranks) = longer.iter().map(|def| def.as_ref().map(rank_in)).collect::<Option<Vec<_>>>() else {
        return Rank::Dynamic;
    };
    match ranks.iter().positions(|&other| other != rank).collect_vec()[..] {
        [] => Rank::Fixed(rank),
        [pack] if ranks[pack] == rank + 1 => {
            Rank::Pack(pack, rank as isize - instance.ranks[pack].unwrap_or_default() as isize)
        }
        _ => Rank::Dynamic,
    }
}
