//! The float built-in functions: their names and arities.

macro_rules! builtins {
    ($($arity:literal: [$($variant:ident $name:literal),*])*) => {
        /// A function from floats to a float of the same type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Builtin {
            $($(#[doc = concat!("`", $name, "`")] $variant,)*)*
        }

        impl Builtin {
            /// Every built-in.
            pub const ALL: &[Builtin] = &[$($(Builtin::$variant,)*)*];

            /// The name in TC.
            pub fn name(self) -> &'static str {
                match self { $($(Builtin::$variant => $name,)*)* }
            }

            /// The number of arguments.
            pub fn arity(self) -> usize {
                match self { $($(Builtin::$variant)|* => $arity,)* }
            }
        }
    };
}

builtins! {
    1: [
        Acos "acos", Acosh "acosh", Asin "asin", Asinh "asinh", Atan "atan", Atanh "atanh", Cbrt "cbrt",
        Ceil "ceil", Cos "cos", Cosh "cosh", Cospi "cospi", CylBesselI0 "cyl_bessel_i0",
        CylBesselI1 "cyl_bessel_i1", Erf "erf", Erfc "erfc", Erfcinv "erfcinv", Erfcx "erfcx", Erfinv "erfinv",
        Exp "exp", Exp10 "exp10", Exp2 "exp2", Expm1 "expm1", Fabs "fabs", Floor "floor", J0 "j0", J1 "j1",
        Lgamma "lgamma", Log "log", Log10 "log10", Log1p "log1p", Log2 "log2", Logb "logb", Normcdf "normcdf",
        Normcdfinv "normcdfinv", Rcbrt "rcbrt", Rint "rint", Round "round", Rsqrt "rsqrt", Sigmoid "sigmoid",
        Sin "sin", Sinh "sinh", Sinpi "sinpi", Sqrt "sqrt", Tan "tan", Tanh "tanh", Tgamma "tgamma", Trunc "trunc",
        Y0 "y0", Y1 "y1"
    ]
    2: [
        Atan2 "atan2", Copysign "copysign", Fdim "fdim", Fdivide "fdivide", Fmax "fmax", Fmin "fmin", Fmod "fmod",
        Hypot "hypot", Nextafter "nextafter", Pow "pow", Remainder "remainder", Rhypot "rhypot"
    ]
    3: [
        Fma "fma", Norm3d "norm3d", Rnorm3d "rnorm3d"
    ]
    4: [
        Norm4d "norm4d", Rnorm4d "rnorm4d"
    ]
}

impl Builtin {
    /// The built-in with this name in TC.
    pub fn from_name(name: &str) -> Option<Builtin> {
        Builtin::ALL.iter().copied().find(|builtin| builtin.name() == name)
    }
}
