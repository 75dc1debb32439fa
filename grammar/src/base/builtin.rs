//! The built-in functions whose arguments and result have one type: their names and arities.

/// The rounds of Philox4x32-10: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011.
pub const PHILOX_ROUNDS: usize = 10;
/// What each round multiplies words 0 and 2 by.
pub const PHILOX_MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// What each round adds to the two words of the key.
pub const PHILOX_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
/// A counter has room for the low half of each integer of a draw. Its high half, times one of these odd numbers, is
/// added to the second word of the key. They are the first 32 bits of the fractions of the roots of 5, 7, 11 and 13,
/// made odd.
pub const HIGH_HALF_WEIGHTS: [u32; 4] = [0x3c6e_f373, 0xa54f_f53b, 0x510e_527f, 0x9b05_688d];

macro_rules! builtins {
    ($($arity:literal: [$($variant:ident $name:literal),*])*; $($integer:ident $word:literal $count:literal),*) => {
        /// A function whose arguments and result have one type: a float, but for [`Builtin::ON_INTEGERS`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Builtin {
            $($(#[doc = concat!("`", $name, "`")] $variant,)*)*
            $(#[doc = concat!("`", $word, "`")] $integer,)*
        }

        impl Builtin {
            /// Every built-in on floats.
            pub const ALL: &[Builtin] = &[$($(Builtin::$variant,)*)*];

            /// Those on uint32. `popcount` takes uint64 too.
            pub const ON_INTEGERS: &[Builtin] = &[$(Builtin::$integer,)*];

            /// The name in TC, or in the IR.
            pub fn name(self) -> &'static str {
                match self { $($(Builtin::$variant => $name,)*)* $(Builtin::$integer => $word,)* }
            }

            /// The number of arguments.
            pub fn arity(self) -> usize {
                match self { $($(Builtin::$variant)|* => $arity,)* $(Builtin::$integer => $count,)* }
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
    ];
    Popcount "popcount" 1, Philox0 "philox0" 6, Philox1 "philox1" 6, Philox2 "philox2" 6, Philox3 "philox3" 6
}

impl Builtin {
    /// Each word that Philox4x32-10 makes of a key of two words and a counter of four.
    pub const PHILOX: [Builtin; 4] = [Builtin::Philox0, Builtin::Philox1, Builtin::Philox2, Builtin::Philox3];

    /// Those that take complex numbers too.
    pub const ON_COMPLEX: [Builtin; 7] =
        [Builtin::Exp, Builtin::Log, Builtin::Sqrt, Builtin::Pow, Builtin::Sin, Builtin::Cos, Builtin::Tanh];

    /// Whether it costs about as much as an addition.
    pub fn is_plain_arithmetic(self) -> bool {
        matches!(self, Builtin::Fabs | Builtin::Fmax | Builtin::Fmin | Builtin::Fma)
    }

    /// The built-in with this name.
    pub fn from_name(name: &str) -> Option<Builtin> {
        Builtin::ALL.iter().chain(Builtin::ON_INTEGERS).copied().find(|builtin| builtin.name() == name)
    }
}
