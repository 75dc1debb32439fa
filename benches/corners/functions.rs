//! The built-in functions that Rust's standard library or `libm` has too.

use tcomp::Element;

use crate::Corner;

/// These take long in a plain loop, so they get fewer elements.
const LARGE: usize = 250;

macro_rules! functions {
    ($t:ty) => {{
        let name = |function: &str| format!("{} {function}()", <$t>::TYPE);
        type Libm = libm::Libm<$t>;
        let unary: [(&str, fn($t) -> $t); 23] = [
            ("exp", <$t>::exp),
            ("exp2", <$t>::exp2),
            ("expm1", <$t>::exp_m1),
            ("log", <$t>::ln),
            ("log2", <$t>::log2),
            ("log10", <$t>::log10),
            ("log1p", <$t>::ln_1p),
            ("cbrt", <$t>::cbrt),
            ("sin", <$t>::sin),
            ("cos", <$t>::cos),
            ("tan", <$t>::tan),
            ("asin", <$t>::asin),
            ("atan", <$t>::atan),
            ("sinh", <$t>::sinh),
            ("tanh", <$t>::tanh),
            ("asinh", <$t>::asinh),
            ("atanh", <$t>::atanh),
            ("erf", Libm::erf),
            ("erfc", Libm::erfc),
            ("lgamma", Libm::lgamma),
            ("tgamma", Libm::tgamma),
            ("j0", Libm::j0),
            ("y1", Libm::y1),
        ];
        let binary: [(&str, fn($t, $t) -> $t); 6] = [
            ("pow", <$t>::powf),
            ("atan2", <$t>::atan2),
            ("hypot", <$t>::hypot),
            ("fmod", |a, b| a % b),
            ("remainder", Libm::remainder),
            ("nextafter", Libm::nextafter),
        ];
        let inline = [
            Corner::unary(name("sqrt"), "sqrt(a)", <$t>::sqrt),
            Corner::unary(name("rsqrt"), "rsqrt(a)", |a: $t| 1.0 / a.sqrt()),
            Corner::unary(name("floor"), "floor(a)", <$t>::floor),
            Corner::unary(name("round"), "round(a)", <$t>::round),
            Corner::unary(name("clamp"), "clamp(a, 0.3, 0.6)", |a: $t| a.clamp(0.3, 0.6)),
            Corner::map(name("fmax"), "fmax(a, b)", <$t>::max),
            Corner::map(name("copysign"), "copysign(a, b)", <$t>::copysign),
        ];
        let unary = unary.map(|(function, plain)| Corner::unary(name(function), &format!("{function}(a)"), plain));
        let binary = binary.map(|(function, plain)| Corner::map(name(function), &format!("{function}(a, b)"), plain));
        unary.into_iter().chain(binary).map(|corner| corner.large(LARGE)).chain(inline)
    }};
}

pub fn corners() -> Vec<Corner> {
    functions!(f32).chain(functions!(f64)).collect()
}
