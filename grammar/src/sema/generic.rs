//! Defs with type parameters or packs of dimensions. Each is checked once for every [`Instance`] that is called for.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::types;
use crate::base::ScalarType;
use crate::syntax::File;
use crate::syntax::ast::{self, Name};

/// What the signature of a generic def leaves open.
#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    /// The names of its type parameters.
    pub types: Vec<String>,
    /// The names of its packs.
    pub packs: Vec<String>,
    /// Its parameters.
    pub params: Vec<Pattern>,
    /// The names of its results.
    pub results: Vec<String>,
    /// Its signature, as TC.
    pub text: String,
}

/// What a parameter of a generic def takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// Its name.
    pub name: String,
    /// Whether it is a `size`.
    pub is_size: bool,
    /// Whether it is `inout`.
    pub is_inout: bool,
    /// The type parameter that is its element type.
    pub element: Option<usize>,
    /// The pack among its dimensions.
    pub pack: Option<usize>,
    /// The number of its other dimensions.
    pub rank: usize,
}

/// The type of each type parameter and the number of dimensions in each pack, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Instance {
    /// One for each of [`Generic::types`].
    pub types: SmallVec<[Option<ScalarType>; 8]>,
    /// One for each of [`Generic::packs`].
    pub ranks: SmallVec<[Option<usize>; 8]>,
}

impl Instance {
    /// Whether it leaves nothing open.
    pub fn is_complete(&self) -> bool {
        !self.types.contains(&None) && !self.ranks.contains(&None)
    }
}

/// The packs that the parameters of a def name, in order and with repeats.
pub(super) fn packs<'a>(file: &File<'a>, def: &ast::Def<'a>) -> impl Iterator<Item = Name<'a>> {
    def.params.iter().flat_map(|param| param.extents()).filter_map(|&extent| file.pack(extent))
}

impl Generic {
    /// None unless the def is generic.
    pub(super) fn of(file: &File, def: &ast::Def) -> Option<Generic> {
        let types = def.types.iter().map(Name::to_string).collect_vec();
        let packs = packs(file, def).map(|name| name.to_string()).unique().collect_vec();
        if types.is_empty() && packs.is_empty() {
            return None;
        }
        let pattern = |param: &ast::Param| {
            let pack = param.extents().iter().find_map(|&extent| file.pack(extent));
            Pattern {
                name: param.name().to_string(),
                is_size: param.ty().is_none(),
                is_inout: matches!(param, ast::Param::Inout(..)),
                element: param.ty().and_then(|ty| types.iter().position(|name| name == ty.scalar.text)),
                pack: pack.and_then(|pack| packs.iter().position(|name| name == pack.text)),
                rank: param.extents().len() - usize::from(pack.is_some()),
            }
        };
        let params = def.params.iter().map(pattern).collect();
        let results = def.results.iter().map(|result| result.name.to_string()).collect();
        Some(Generic { types, packs, params, results, text: file.signature(def) })
    }

    /// The instance of which nothing is known.
    pub fn open(&self) -> Instance {
        Instance { types: smallvec![None; self.types.len()], ranks: smallvec![None; self.packs.len()] }
    }

    /// Takes what an argument says of an instance, unless that is known. The instance's signature checks the rest.
    pub fn learn(&self, instance: &mut Instance, position: usize, element: ScalarType, rank: usize) {
        let Some(param) = self.params.get(position) else { return };
        if let Some(number) = param.element {
            instance.types[number].get_or_insert(element);
        }
        if let Some(number) = param.pack {
            instance.ranks[number].get_or_insert(rank.saturating_sub(param.rank));
        }
    }

    /// An instance in words, such as "`T` is double and `B...` has 2 dimensions".
    pub fn describe(&self, instance: &Instance) -> String {
        let types =
            self.types.iter().zip(&instance.types).filter_map(|(name, ty)| Some(format!("`{name}` is {}", (*ty)?)));
        let ranks = self.packs.iter().zip(&instance.ranks);
        let ranks =
            ranks.filter_map(|(name, rank)| Some(format!("`{name}...` has {}", super::counted((*rank)?, "dimension"))));
        types.chain(ranks).join(" and ")
    }
}

/// Gives each type parameter that is still open the type at which its arguments meet. Each is a position, a type and a
/// rank.
pub fn learn_where_they_meet(generic: &Generic, instance: &mut Instance, arguments: &[(usize, ScalarType, usize)]) {
    for &(position, element, rank) in arguments {
        let alike =
            arguments.iter().filter(|(other, ..)| generic.params[*other].element == generic.params[position].element);
        let common = alike.fold(element, |common, (_, other, _)| types::meet(common, *other).unwrap_or(common));
        generic.learn(instance, position, common, rank);
    }
}
