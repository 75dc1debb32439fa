//! The built-ins, written once in the loop IR for every target and vector width.
//!
//! `bundle`, `control`, `format`, `numbers` and `pair` are the notation. Each other file is a family of functions.
//! The scripts in `fit/` derive `coefficients`.

mod arc;
mod bessel;
mod bundle;
mod coefficients;
mod control;
mod error_function;
mod exact;
mod exponential;
mod format;
mod gamma;
mod hyperbolic;
mod integers;
mod logarithm;
mod numbers;
mod pair;
mod power;
mod quotient;
#[cfg(test)]
mod tests;
mod trigonometric;

use std::cell::RefCell;

use bundle::{Bundle, Site};
use power::Norm;
use rustc_hash::FxHashMap;

use super::{Access, Block, Builder, Inst, Lane, Op, Part, Type, Value};
use crate::base::{Builtin, ScalarType, Target};
use crate::schedule::Price;

/// Evaluates a built-in at several points, whose instructions are interleaved. `arguments[k][p]` is argument `k` at
/// point `p`; all have one type. A lane's result depends on that lane's arguments alone.
/// The first argument is NaN or at least `least`, which may spare a check and changes no result.
pub fn emit(builder: &mut Builder, builtin: Builtin, arguments: &[Vec<Value>], least: f64) -> Vec<Value> {
    let Some(&first) = arguments[0].first() else { return Vec::new() };
    let (target, lane) = (builder.target(), builder.ty(first).lane);
    if !lane.is_float() {
        let at = |point: usize| arguments.iter().map(|points| points[point]).collect::<Vec<_>>();
        return (0..arguments[0].len()).map(|point| integers::evaluate(builder, builtin, &at(point))).collect();
    }
    builder.hoisted(&arguments.concat(), |builder| {
        let builder = RefCell::new(builder);
        let site = Site::new(&builder, target, arguments[0].len());
        let widened = arguments.iter().map(|points| site.bundle(points).convert(widest_lane(builtin, lane)));
        evaluate(builtin, &widened.collect::<Vec<_>>(), least).convert(lane).values().into_vec()
    })
}

/// Divides vectors of floats, at several points, by divisors that the innermost loop does not change. The target has
/// FMA. The results are those of `Op::Div`.
pub fn divide_by_invariant(builder: &mut Builder, dividends: &[Value], divisors: &[Value]) -> Vec<Value> {
    let target = builder.target();
    let builder = RefCell::new(builder);
    let site = Site::new(&builder, target, dividends.len());
    quotient::divide(site.bundle(dividends), site.bundle(divisors)).values().into_vec()
}

/// The widest lanes that [`emit`] uses for arguments with these lanes.
fn widest_lane(builtin: Builtin, lane: Lane) -> Lane {
    use Builtin::*;
    match builtin {
        CylBesselI0 | CylBesselI1 | Erfcinv | Erfinv | J0 | J1 | Lgamma | Normcdfinv | Tgamma | Y0 | Y1 => Lane::F64,
        _ => lane,
    }
}

/// What a built-in costs, for the scheduler.
pub fn price(builtin: Builtin, ty: ScalarType, target: &Target) -> Price {
    thread_local! {
        static KNOWN: RefCell<FxHashMap<(Builtin, Lane, Target), u32>> = RefCell::default();
    }
    let lane = super::nest::lane_of(ty);
    let key = (builtin, lane, target.clone());
    let count = || block_cost(&specimen(builtin, lane, target));
    let instructions = KNOWN.with_borrow_mut(|known| *known.entry(key).or_insert_with(count));
    Price { instructions, is_wide: widest_lane(builtin, lane) == Lane::F64 }
}

/// The code for one point, between loads of its arguments and a store of its result.
fn specimen(builtin: Builtin, lane: Lane, target: &Target) -> Block {
    let ty = Type::new(lane, target.vector_bytes() / widest_lane(builtin, lane).bytes());
    let element = match lane {
        Lane::F32 => ScalarType::F32,
        Lane::F64 => ScalarType::F64,
        Lane::I32 => ScalarType::U32,
        _ => ScalarType::U64,
    };
    let mut builder = Builder::new(target);
    let access = Access { address: builder.param(0).into(), element, part: Part::All };
    let arguments: Vec<_> = (0..builtin.arity()).map(|_| vec![builder.load_here(ty, access)]).collect();
    let result = emit(&mut builder, builtin, &arguments, f64::NEG_INFINITY)[0];
    builder.store(result, access);
    builder.finish().body
}

/// The instructions of a block, with one pass of each loop and without its rare arms.
fn block_cost(block: &Block) -> u32 {
    /// A division or a square root counts as this many.
    const DIVIDER_COST: u32 = 6;
    let cost = |inst: &Inst| match inst {
        Inst::Op(_, Op::Bitcast, _) | Inst::Load(..) | Inst::Store(..) => 0,
        Inst::Op(_, Op::Div | Op::Sqrt, _) => DIVIDER_COST,
        Inst::If { rare: false, arms: [body, _], .. } | Inst::Loop { body, .. } => 1 + block_cost(body),
        _ => 1,
    };
    block.insts.iter().map(cost).sum()
}

fn evaluate<'a>(builtin: Builtin, arguments: &[Bundle<'a>], least: f64) -> Bundle<'a> {
    let x = arguments[0];
    match builtin {
        Builtin::Acos => arc::acos(x),
        Builtin::Acosh => hyperbolic::acosh(x),
        Builtin::Asin => arc::asin(x),
        Builtin::Asinh => hyperbolic::asinh(x),
        Builtin::Atan => arc::atan(x),
        Builtin::Atan2 => arc::atan2(x, arguments[1]),
        Builtin::Atanh => hyperbolic::atanh(x),
        Builtin::Cbrt => power::cbrt(x),
        Builtin::Ceil => x.unary(Op::Ceil),
        Builtin::Copysign => x.copysign(arguments[1]),
        Builtin::Cos => trigonometric::cos(x),
        Builtin::Cosh => hyperbolic::cosh(x),
        Builtin::Cospi => trigonometric::cospi(x),
        Builtin::CylBesselI0 => bessel::i0(x),
        Builtin::CylBesselI1 => bessel::i1(x),
        Builtin::Erf => error_function::erf(x),
        Builtin::Erfc => error_function::erfc(x),
        Builtin::Erfcinv => error_function::erfcinv(x),
        Builtin::Erfcx => error_function::erfcx(x),
        Builtin::Erfinv => error_function::erfinv(x),
        Builtin::Exp => exponential::E.raised(x),
        Builtin::Exp10 => exponential::TEN.raised(x),
        Builtin::Exp2 => exponential::TWO.raised(x),
        Builtin::Expm1 => exponential::expm1(x),
        Builtin::Fabs => x.abs(),
        Builtin::Fdim => exact::fdim(x, arguments[1]),
        Builtin::Fdivide => x / arguments[1],
        Builtin::Floor => x.unary(Op::Floor),
        Builtin::Fma => x.fma(arguments[1], arguments[2]),
        Builtin::Fmax => exact::fmax(x, arguments[1]),
        Builtin::Fmin => exact::fmin(x, arguments[1]),
        Builtin::Fmod => exact::fmod(x, arguments[1]),
        Builtin::Hypot | Builtin::Norm3d | Builtin::Norm4d => Norm::of(arguments).value(),
        Builtin::J0 => bessel::j0(x),
        Builtin::J1 => bessel::j1(x),
        Builtin::Lgamma => gamma::lgamma(x),
        Builtin::Log => logarithm::log(x),
        Builtin::Log10 => logarithm::log10(x),
        Builtin::Log1p => logarithm::log1p(x),
        Builtin::Log2 => logarithm::log2(x),
        Builtin::Logb => exact::logb(x),
        Builtin::Nextafter => exact::nextafter(x, arguments[1]),
        Builtin::Normcdf => error_function::normcdf(x),
        Builtin::Normcdfinv => error_function::normcdfinv(x),
        Builtin::Pow => power::pow(x, arguments[1]),
        Builtin::Rcbrt => 1.0 / power::cbrt(x),
        Builtin::Remainder => exact::remainder(x, arguments[1]),
        Builtin::Rhypot | Builtin::Rnorm3d | Builtin::Rnorm4d => Norm::of(arguments).reciprocal(),
        Builtin::Rint => x.rint(),
        Builtin::Round => exact::round(x),
        Builtin::Rsqrt => power::rsqrt(x, least),
        Builtin::Sigmoid => exponential::sigmoid(x),
        Builtin::Sin => trigonometric::sin(x),
        Builtin::Sinh => hyperbolic::sinh(x),
        Builtin::Sinpi => trigonometric::sinpi(x),
        Builtin::Sqrt => x.sqrt(),
        Builtin::Tan => trigonometric::tan(x),
        Builtin::Tanh => hyperbolic::tanh(x),
        Builtin::Tgamma => gamma::tgamma(x),
        Builtin::Trunc => x.unary(Op::Trunc),
        Builtin::Y0 => bessel::y0(x),
        Builtin::Y1 => bessel::y1(x),
        Builtin::Popcount | Builtin::Philox0 | Builtin::Philox1 | Builtin::Philox2 | Builtin::Philox3 => {
            unreachable!("this takes integers")
        }
    }
}
