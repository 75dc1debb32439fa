//! The built-ins that are written like calls: their names, and how many arguments each takes.

use super::OnBits;
use crate::base::{Binary, Builtin, Compare, Part, ScalarType, type_named};

/// Something built in that is written like a call.
#[derive(Clone, Copy)]
pub enum Function {
    Cast(ScalarType),
    Float(Builtin),
    /// `min` or `max`
    Extreme(Binary),
    Abs,
    Clamp,
    IsNan,
    /// `isinf` or `isfinite`
    AgainstInfinity(Compare),
    Sign,
    OnParts(OnParts),
    StopGradient,
    Popcount,
    Random(OnBits),
    /// `bitcast` with no type first.
    Bitcast,
    Pad,
}

/// A built-in that makes or takes apart a complex number. It takes reals too.
#[derive(Clone, Copy)]
pub enum OnParts {
    Complex,
    Part(Part),
    Conj,
    Arg,
}

impl Function {
    pub fn named(name: &str) -> Option<Function> {
        let other = || Function::all().find_map(|(other, function)| (other == name).then_some(function));
        type_named(name).map(Function::Cast).or_else(other)
    }

    /// Every function with its name, but for the aliases of types.
    pub fn all() -> impl Iterator<Item = (&'static str, Function)> {
        let special = [
            ("min", Function::Extreme(Binary::Min)),
            ("max", Function::Extreme(Binary::Max)),
            ("abs", Function::Abs),
            ("clamp", Function::Clamp),
            ("isnan", Function::IsNan),
            ("isinf", Function::AgainstInfinity(Compare::Eq)),
            ("isfinite", Function::AgainstInfinity(Compare::Lt)),
            ("sign", Function::Sign),
            ("complex", Function::OnParts(OnParts::Complex)),
            ("real", Function::OnParts(OnParts::Part(Part::Real))),
            ("imag", Function::OnParts(OnParts::Part(Part::Imaginary))),
            ("conj", Function::OnParts(OnParts::Conj)),
            ("arg", Function::OnParts(OnParts::Arg)),
            ("stop_gradient", Function::StopGradient),
            ("popcount", Function::Popcount),
            ("bitcast", Function::Bitcast),
            ("random_bits", Function::Random(OnBits::RandomBits)),
            ("random_uniform", Function::Random(OnBits::RandomUniform)),
            ("random_normal", Function::Random(OnBits::RandomNormal)),
            ("pad", Function::Pad),
        ];
        let floats = Builtin::ALL.iter().map(|&builtin| (builtin.name(), Function::Float(builtin)));
        special.into_iter().chain(floats).chain(ScalarType::ALL.map(|ty| (ty.name(), Function::Cast(ty))))
    }

    /// How many arguments it needs, if it is `given` so many.
    pub fn arity(self, given: usize) -> usize {
        match self {
            Function::Random(_) => given,
            Function::Float(builtin) => builtin.arity(),
            Function::Clamp => 3,
            Function::Extreme(_) | Function::Pad | Function::Bitcast | Function::OnParts(OnParts::Complex) => 2,
            Function::Cast(_)
            | Function::Abs
            | Function::IsNan
            | Function::AgainstInfinity(_)
            | Function::Sign
            | Function::OnParts(_)
            | Function::StopGradient
            | Function::Popcount => 1,
        }
    }
}
