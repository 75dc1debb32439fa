//! Arithmetic in vector and mask registers, on vectors and on scalar floats.

use iced_x86::Mnemonic::{self, *};

use super::memory::by_size;
use super::{Input, Selector, State, immediate};
use crate::codegen::wide::class::Class;
use crate::codegen::wide::virtuals::{Kind, Operand, View};
use crate::loops::{Condition, Def, Lane, Op, Type, Value};

/// An instruction for floats, doubles, one float and one double.
type ForFloats = [Mnemonic; 4];
/// An instruction for lanes of 8, 16, 32 and 64 bits.
type ForIntegers = [Mnemonic; 4];

// The predicates of `vcmpps` and `vpcmpd`. They differ only in "greater", which for floats must be false of a NaN.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_OR_EQUAL: u8 = 2;
const NOT_EQUAL: u8 = 4;
const NOT_LESS: u8 = 5;
const NOT_LESS_OR_EQUAL: u8 = 6;
const GREATER_OR_EQUAL: u8 = 13;
const GREATER: u8 = 14;

/// The 132, 213 and 231 forms of `a * b + c`, `a * b - c`, `-a * b + c` and `-a * b - c`.
const FUSED: [[ForFloats; 3]; 4] = [
    [
        [Vfmadd132ps, Vfmadd132pd, Vfmadd132ss, Vfmadd132sd],
        [Vfmadd213ps, Vfmadd213pd, Vfmadd213ss, Vfmadd213sd],
        [Vfmadd231ps, Vfmadd231pd, Vfmadd231ss, Vfmadd231sd],
    ],
    [
        [Vfmsub132ps, Vfmsub132pd, Vfmsub132ss, Vfmsub132sd],
        [Vfmsub213ps, Vfmsub213pd, Vfmsub213ss, Vfmsub213sd],
        [Vfmsub231ps, Vfmsub231pd, Vfmsub231ss, Vfmsub231sd],
    ],
    [
        [Vfnmadd132ps, Vfnmadd132pd, Vfnmadd132ss, Vfnmadd132sd],
        [Vfnmadd213ps, Vfnmadd213pd, Vfnmadd213ss, Vfnmadd213sd],
        [Vfnmadd231ps, Vfnmadd231pd, Vfnmadd231ss, Vfnmadd231sd],
    ],
    [
        [Vfnmsub132ps, Vfnmsub132pd, Vfnmsub132ss, Vfnmsub132sd],
        [Vfnmsub213ps, Vfnmsub213pd, Vfnmsub213ss, Vfnmsub213sd],
        [Vfnmsub231ps, Vfnmsub231pd, Vfnmsub231ss, Vfnmsub231sd],
    ],
];

fn for_floats(ty: Type, mnemonics: ForFloats) -> Mnemonic {
    mnemonics[usize::from(ty.lane == Lane::F64) + 2 * usize::from(ty.lanes == 1)]
}

fn for_integers(ty: Type, mnemonics: ForIntegers) -> Mnemonic {
    by_size(ty.lane.bytes(), mnemonics)
}

/// The one instruction that does an operation, where that is the same in both instruction sets.
fn arithmetic(op: Op, ty: Type) -> Option<Mnemonic> {
    let floats = |mnemonics| Some(for_floats(ty, mnemonics));
    let integers = |mnemonics| Some(for_integers(ty, mnemonics));
    match (op, ty.lane.is_float()) {
        (Op::Add, true) => floats([Vaddps, Vaddpd, Vaddss, Vaddsd]),
        (Op::Sub, true) => floats([Vsubps, Vsubpd, Vsubss, Vsubsd]),
        (Op::Mul, true) => floats([Vmulps, Vmulpd, Vmulss, Vmulsd]),
        (Op::Div, true) => floats([Vdivps, Vdivpd, Vdivss, Vdivsd]),
        (Op::PickLess, true) => floats([Vminps, Vminpd, Vminss, Vminsd]),
        (Op::PickGreater, true) => floats([Vmaxps, Vmaxpd, Vmaxss, Vmaxsd]),
        (Op::Add, false) => integers([Vpaddb, Vpaddw, Vpaddd, Vpaddq]),
        (Op::Sub, false) => integers([Vpsubb, Vpsubw, Vpsubd, Vpsubq]),
        (Op::Mul, false) => integers([INVALID, Vpmullw, Vpmulld, Vpmullq]),
        (Op::Min, false) => integers([Vpminsb, Vpminsw, Vpminsd, Vpminsq]),
        (Op::Max, false) => integers([Vpmaxsb, Vpmaxsw, Vpmaxsd, Vpmaxsq]),
        (Op::UnsignedMin, false) => integers([Vpminub, Vpminuw, Vpminud, Vpminuq]),
        (Op::UnsignedMax, false) => integers([Vpmaxub, Vpmaxuw, Vpmaxud, Vpmaxuq]),
        (Op::MulHigh, false) => Some(Vpmulhuw),
        (Op::MulHalves, false) => Some(Vpmuludq),
        _ => None,
    }
}

impl Selector<'_> {
    pub(super) fn vector_op(&mut self, op: Op, ty: Type, operands: &[Value]) -> View {
        match (op, operands) {
            (_, &[a, b]) if let Some(mnemonic) = arithmetic(op, ty).or_else(|| self.bitwise(op, ty)) => {
                if matches!(op, Op::Sub | Op::Div | Op::PickLess | Op::PickGreater | Op::AndNot) {
                    return self.define(mnemonic, ty, &[self.input(a), self.input(b)]);
                }
                let result = self.fresh(ty);
                self.define_as(Kind::Commutative, mnemonic, result, &self.load_last(a, b))
            }
            (Op::Not, &[a]) if self.is_avx512() => self.define(Knotd, ty, &[self.input(a)]),
            (Op::Not | Op::Neg, &[a]) => {
                let flipped = self.constant(ty, &Def::Splat(if op == Op::Not { 1 } else { ty.lane.sign_bit() }));
                self.define(Vxorps, ty, &[self.input(a), flipped.into()])
            }
            (Op::PickLanes, &[a, b]) => self.define(Vpermps, ty, &[self.input(b), self.input(a)]),
            (Op::PickBytes, &[a, b]) => self.define(Vpshufb, ty, &[self.input(a), self.input(b)]),
            (Op::Abs, &[a]) => self.define(for_integers(ty, [Vpabsb, Vpabsw, Vpabsd, Vpabsq]), ty, &[self.input(a)]),
            (Op::Sqrt, &[a]) => self.unary([Vsqrtps, Vsqrtpd, Vsqrtss, Vsqrtsd], a, None),
            (Op::RsqrtEstimate, &[a]) if self.is_avx512() => {
                self.unary([Vrsqrt14ps, Vrsqrt14pd, Vrsqrt14ss, Vrsqrt14sd], a, None)
            }
            (Op::RsqrtEstimate, &[a]) => self.unary([Vrsqrtps, INVALID, Vrsqrtss, INVALID], a, None),
            (Op::Rint, &[a]) => self.round(a, 0),
            (Op::Floor, &[a]) => self.round(a, 1),
            (Op::Ceil, &[a]) => self.round(a, 2),
            (Op::Trunc, &[a]) => self.round(a, 3),
            (Op::Shl, &[a, b]) => {
                self.shift_lanes([[INVALID, Vpsllw, Vpslld, Vpsllq], [INVALID, Vpsllvw, Vpsllvd, Vpsllvq]], a, b)
            }
            (Op::Shr, &[a, b]) => {
                self.shift_lanes([[INVALID, Vpsraw, Vpsrad, Vpsraq], [INVALID, Vpsravw, Vpsravd, Vpsravq]], a, b)
            }
            (Op::UnsignedShr, &[a, b]) => {
                self.shift_lanes([[INVALID, Vpsrlw, Vpsrld, Vpsrlq], [INVALID, Vpsrlvw, Vpsrlvd, Vpsrlvq]], a, b)
            }
            (Op::Compare(condition), &[a, b]) => self.compare(condition, a, b),
            (Op::Select, &[mask, a, b]) => self.blend(ty, mask, a, b),
            (Op::Fma, &[a, b, c]) => self.fused(ty, [a, b, c]),
            (Op::DotBytePairs, &[a, b]) => self.define(Vpmaddubsw, ty, &[self.input(a), self.input(b)]),
            (Op::DotQuads, &[a, b, sum]) => self.update(Kind::Plain, Vpdpbusd, &[sum, a, b].map(|one| self.input(one))),
            (Op::DotPairs, &[a, b, sum]) => {
                let [a, b] = self.load_last(a, b);
                if self.target.vnni {
                    return self.update(Kind::Plain, Vpdpwssd, &[self.input(sum), a, b]);
                }
                let products = self.fresh(ty);
                self.define_as(Kind::Commutative, Vpmaddwd, products, &[a, b]);
                self.define(Vpaddd, ty, &[products.into(), self.input(sum)])
            }
            _ => unreachable!("the builder expands {op:?} of {ty}"),
        }
    }

    fn bitwise(&self, op: Op, ty: Type) -> Option<Mnemonic> {
        let [masks, floats, integers, avx512_integers] = match op {
            Op::And => [Kandd, Vandps, Vpand, Vpandd],
            Op::Or => [Kord, Vorps, Vpor, Vpord],
            Op::Xor => [Kxord, Vxorps, Vpxor, Vpxord],
            Op::AndNot => [Kandnd, Vandnps, Vpandn, Vpandnd],
            _ => return None,
        };
        Some(match self.layout(ty).0 {
            Class::Mask => masks,
            _ if ty.lane.is_float() => floats,
            _ if self.is_avx512() => avx512_integers,
            _ => integers,
        })
    }

    /// The scalar form of an instruction takes the rest of its result from another operand.
    fn unary(&mut self, mnemonics: ForFloats, a: Value, mode: Option<Input>) -> View {
        let ty = self.ty(a);
        let rest = (ty.lanes == 1).then(|| self.get(a).into());
        let inputs: Vec<Input> = [rest, Some(self.input(a)), mode].into_iter().flatten().collect();
        self.define(for_floats(ty, mnemonics), ty, &inputs)
    }

    /// Rounds in one of x86's directions: 0 to the nearest, 1 down, 2 up, or 3 towards zero.
    fn round(&mut self, a: Value, direction: u8) -> View {
        /// Leaves the flag for an inexact result alone.
        const QUIETLY: u8 = 8;
        let mnemonics = match self.is_avx512() {
            true => [Vrndscaleps, Vrndscalepd, Vrndscaless, Vrndscalesd],
            false => [Vroundps, Vroundpd, Vroundss, Vroundsd],
        };
        self.unary(mnemonics, a, Some(immediate(direction | QUIETLY)))
    }

    fn shift_lanes(&mut self, [by_constant, by_lanes]: [ForIntegers; 2], a: Value, count: Value) -> View {
        let (mnemonics, count) = match self.as_constant(count) {
            Some(count) => (by_constant, immediate(count as u8)),
            None => (by_lanes, self.input(count)),
        };
        self.define(for_integers(self.ty(a), mnemonics), self.ty(a), &[self.input(a), count])
    }

    /// A comparison as a vector mask, whose first lane alone matters if the operands are scalars.
    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> View {
        let ty = self.ty(a);
        let result = self.new_register(if self.is_avx512() { (Class::Mask, 4) } else { self.layout(ty) }, None);
        if !ty.lane.is_float() && !self.is_avx512() {
            let (mnemonics, inputs) = match condition {
                Condition::Eq => ([Vpcmpeqb, Vpcmpeqw, Vpcmpeqd, Vpcmpeqq], self.load_last(a, b)),
                _ => ([Vpcmpgtb, Vpcmpgtw, Vpcmpgtd, Vpcmpgtq], [self.input(b), self.input(a)]),
            };
            return self.define_as(Kind::Plain, for_integers(ty, mnemonics), result, &inputs);
        }
        let (predicate, mirrored) = match condition {
            Condition::Eq => (EQUAL, EQUAL),
            Condition::Ne => (NOT_EQUAL, NOT_EQUAL),
            Condition::Lt | Condition::Below => (LESS, if ty.lane.is_float() { GREATER } else { NOT_LESS_OR_EQUAL }),
            Condition::Le | Condition::BelowOrEq => {
                (LESS_OR_EQUAL, if ty.lane.is_float() { GREATER_OR_EQUAL } else { NOT_LESS })
            }
        };
        let mnemonic = match condition {
            _ if ty.lane.is_float() => for_floats(ty, [Vcmpps, Vcmppd, Vcmpss, Vcmpsd]),
            Condition::Below | Condition::BelowOrEq => for_integers(ty, [Vpcmpub, Vpcmpuw, Vpcmpud, Vpcmpuq]),
            _ => for_integers(ty, [Vpcmpb, Vpcmpw, Vpcmpd, Vpcmpq]),
        };
        let (a, b, predicate) = if self.as_constant(a).is_some() { (b, a, mirrored) } else { (a, b, predicate) };
        self.define_as(Kind::Plain, mnemonic, result, &[self.input(a), self.input(b), immediate(predicate)])
    }

    /// A scalar truth value, as a mask whose first lane can choose between two floats of a type.
    fn scalar_mask(&mut self, ty: Type, truth: Value) -> View {
        if let State::WaitingOp(Op::Compare(condition), &[a, b]) = self.states[truth]
            && self.ty(a) == ty
        {
            return self.compare(condition, a, b);
        }
        if self.is_avx512() {
            return self.define(Kmovd, Type::new(Lane::Mask32, 2), &[self.input(truth)]);
        }
        let bit = self.define(Vmovd, ty, &[self.input(truth)]);
        self.define(Vpsllq, ty, &[bit.into(), immediate(8 * ty.lane.bytes() - 1)])
    }

    fn blend(&mut self, ty: Type, mask: Value, a: Value, b: Value) -> View {
        let mask = if ty.lanes == 1 { self.scalar_mask(ty, mask) } else { self.get(mask) }.into();
        let (result, is_double) = (self.fresh(ty), ty.lane.bytes() == 8);
        let inputs = [self.input(b), self.input(a), mask];
        match (self.is_avx512(), self.as_constant(b)) {
            (true, Some(0)) => {
                self.define_as(Kind::Zeroing, if is_double { Vmovupd } else { Vmovups }, result, &inputs[1..])
            }
            (true, _) => self.define_as(Kind::Masked, if is_double { Vblendmpd } else { Vblendmps }, result, &inputs),
            (false, _) => self.define_as(Kind::Plain, if is_double { Vblendvpd } else { Vblendvps }, result, &inputs),
        }
    }

    /// Which operand the result overwrites is left to the allocator, which knows what is needed later.
    fn fused(&mut self, ty: Type, operands: [Value; 3]) -> View {
        let [(a, minus_a), (b, minus_b), (c, minus_c)] = operands.map(|operand| match self.states[operand] {
            State::WaitingOp(Op::Neg, &[positive]) => (positive, true),
            _ => (operand, false),
        });
        let [form132, form213, form231] =
            FUSED[2 * usize::from(minus_a != minus_b) + usize::from(minus_c)].map(|forms| for_floats(ty, forms));
        let [first, second] = self.load_last(a, b);
        if self.is_waiting_load(c) && !self.is_waiting_load(a) && !self.is_waiting_load(b) {
            return self.update(Kind::Commutative, form213, &[first, second, self.input(c)]);
        }
        let registers = [Operand::Use(self.get(c)).into(); 3];
        let kind = Kind::Fused(self.form(form132, &registers).code, self.form(form213, &registers).code);
        self.update(kind, form231, &[self.input(c), first, second])
    }
}
