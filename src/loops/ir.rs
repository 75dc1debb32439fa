//! Types, values and instructions.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::Pattern;
use crate::base::ScalarType;

/// What one lane of a value holds. Integers have no sign: operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// 8 bits. Only for vectors: addition, subtraction, bit operations, minima, maxima, splats, loads and stores.
    I8,
    /// 16 bits. Only for the same, and multiplication, shifts and divisions by a constant, and conversions to and from
    /// wider integers.
    I16,
    /// 32 bits.
    I32,
    /// 64 bits, or an address.
    I64,
    /// A float.
    F32,
    /// A double.
    F64,
    /// A truth value beside 32-bit lanes.
    Mask32,
    /// A truth value beside 64-bit lanes.
    Mask64,
}

impl Lane {
    /// The width.
    pub fn bytes(self) -> usize {
        match self {
            Lane::I8 => 1,
            Lane::I16 => 2,
            Lane::I32 | Lane::F32 | Lane::Mask32 => 4,
            Lane::I64 | Lane::F64 | Lane::Mask64 => 8,
        }
    }

    /// The integer of some width.
    pub fn integer(bytes: usize) -> Lane {
        match bytes {
            1 => Lane::I8,
            2 => Lane::I16,
            4 => Lane::I32,
            _ => Lane::I64,
        }
    }

    /// The bits of a constant with every bit set, or of a true mask.
    pub fn ones(self) -> u64 {
        if self.is_mask() { 1 } else { u64::MAX >> (64 - 8 * self.bytes()) }
    }

    /// The highest bit.
    pub fn sign_bit(self) -> u64 {
        1 << (8 * self.bytes() - 1)
    }

    /// The bits of a constant, as a signed integer.
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - 8 * self.bytes();
        (bits << spare) as i64 >> spare
    }

    /// Whether this is a float or a double.
    pub fn is_float(self) -> bool {
        matches!(self, Lane::F32 | Lane::F64)
    }

    /// Whether this is a truth value.
    pub fn is_mask(self) -> bool {
        matches!(self, Lane::Mask32 | Lane::Mask64)
    }
}

/// A scalar, or a vector of a power of two of lanes. A vector is never wider than a register, but may be narrower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// What each lane holds.
    pub lane: Lane,
    /// 1 for a scalar.
    pub lanes: u8,
}

impl Type {
    /// A scalar index or address.
    pub const INDEX: Type = Type { lane: Lane::I64, lanes: 1 };
    /// The one scalar truth value.
    pub const BOOL: Type = Type { lane: Lane::Mask64, lanes: 1 };

    /// A type.
    pub fn new(lane: Lane, lanes: usize) -> Type {
        if lanes == 1 && lane.is_mask() { Type::BOOL } else { Type { lane, lanes: lanes as u8 } }
    }

    /// As many lanes of another kind.
    pub fn with(self, lane: Lane) -> Type {
        Type::new(lane, self.lanes.into())
    }

    /// The width of all the lanes.
    pub fn bytes(self) -> usize {
        self.lane.bytes() * usize::from(self.lanes)
    }

    /// As many integer lanes of the same width.
    pub fn integer(self) -> Type {
        self.with(Lane::integer(self.lane.bytes()))
    }

    /// What comparing two values of this type gives.
    pub fn mask(self) -> Type {
        self.with(if self.lane.bytes() == 8 { Lane::Mask64 } else { Lane::Mask32 })
    }
}

/// A value, defined once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// Where a value comes from. Constants belong to no block: a back end makes them where it needs them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// The same bits in every lane, zero-extended. A true mask is 1.
    Splat(u64),
    /// The bits of each lane.
    Lanes(Arc<[u64]>),
    /// The address of read-only bytes, aligned to 64.
    Table(Arc<[u8]>),
    /// A parameter of the function.
    Param(u8),
    /// An instruction, or a loop that carries it.
    Computed,
}

impl Def {
    /// The bits of one lane of a constant.
    pub fn lane(&self, lane: usize) -> Option<u64> {
        match self {
            Def::Splat(bits) => Some(*bits),
            Def::Lanes(lanes) => Some(lanes[lane]),
            _ => None,
        }
    }

    /// A constant as it would be in memory. A true lane of a mask has every bit set.
    pub fn bytes(&self, ty: Type) -> Vec<u8> {
        let lanes = (0..ty.lanes.into()).filter_map(|lane| self.lane(lane));
        let lanes = lanes.map(|bits| if ty.lane.is_mask() { bits.wrapping_neg() } else { bits });
        lanes.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.lane.bytes())).collect()
    }
}

/// A comparison. Only `Ne` holds of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`, of floats or signed integers.
    Lt,
    /// `<=`, of floats or signed integers.
    Le,
    /// `<`, of unsigned integers.
    Below,
    /// `<=`, of unsigned integers.
    BelowOrEq,
}

/// An operation with no effect, lane by lane unless it says otherwise. Operands have the result's type unless it
/// says otherwise. Every one works on scalars and vectors alike, with the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `a + b`. Integers wrap.
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`. Signed integers round down and wrap; their divisor is not zero.
    Div,
    /// The remainder of signed integers, with the sign of the divisor, which is not zero.
    Rem,
    /// `a / b` of unsigned integers. The divisor is not zero.
    UnsignedDiv,
    /// `a % b` of unsigned integers. The divisor is not zero.
    UnsignedRem,
    /// `-a`
    Neg,
    /// `|a|`
    Abs,
    /// The square root.
    Sqrt,
    /// `a * b + c`, rounded once. Slow on a target without FMA.
    Fma,
    /// The least of signed integers, or of floats with NaN propagated.
    Min,
    /// The greatest, likewise.
    Max,
    /// The least of unsigned integers.
    UnsignedMin,
    /// The greatest of unsigned integers.
    UnsignedMax,
    /// `a < b ? a : b` of floats: one instruction on x86.
    PickLess,
    /// `a > b ? a : b` of floats.
    PickGreater,
    /// `a & b`, on the bits of any type.
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
    /// `!a & b`
    AndNot,
    /// `!a`
    Not,
    /// `a << b`, for `b` less than the width.
    Shl,
    /// `a >> b`, keeping the sign.
    Shr,
    /// `a >> b`, bringing in zeros.
    UnsignedShr,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to nearest, ties to even.
    Rint,
    /// About `1 / sqrt(a)`: within `1.5 * 2^-12`, or `2^-14` on AVX-512. A subnormal `a` may count as zero.
    /// Only where the ISA is not portable.
    RsqrtEstimate,
    /// Compares two values. The result has their mask type.
    Compare(Condition),
    /// `a ? b : c`. The condition has the result's mask type.
    Select,
    /// The same bits as another type of the same width. Not for masks.
    Bitcast,
    /// Between any two of the integer and float types, or the two masks. Integers are signed, and wrap when narrowed.
    /// Float to integer truncates and saturates, and NaN gives 0.
    Convert,
    /// As `Convert`, with integers unsigned.
    UnsignedConvert,
    /// A float to I32, truncating. A value out of range gives any result.
    ConvertInRange,
    /// A float or a double to the nearest value of a storage type, as a float.
    RoundTo(ScalarType),
    /// A scalar in every lane.
    Splat,
    /// One lane, as a scalar. Not for masks.
    Extract(u8),
    /// `a` with one lane replaced by the scalar `b`. Not for masks.
    Insert(u8),
    /// Whether any lane of a mask is true, as a scalar.
    Any,
    /// `c` plus the products of the low and of the high signed 16-bit halves of the I32 lanes of `a` and `b`.
    DotPairs,
    /// `c` plus the products of the four unsigned bytes of each I32 lane of `a` and the signed ones of `b`.
    /// Slow on a target without VNNI.
    DotQuads,
    /// In each I16 lane, the sum of the products of the two unsigned bytes of `a` and the signed ones of `b`. It
    /// saturates. Only where the ISA is not portable.
    DotBytePairs,
    /// Whether `a + b` overflows, for I64 scalars.
    AddOverflows,
    /// Whether `a - b` overflows, for I64 scalars.
    SubOverflows,
    /// Whether `a * b` overflows, for I64 scalars.
    MulOverflows,
    /// Words picked from two vectors, of any types but masks. [`Builder::shuffle`](super::Builder::shuffle) makes it.
    Shuffle(Pattern),
    /// In each block of 16 bytes, the bytes of `a` at the positions that the I8 lanes of `b` give, or zero where those
    /// are negative. Not for x86 without FMA.
    PickBytes,
    /// The 32-bit lanes of `a` at the positions that the I32 lanes of `b` give, modulo their number. Only for a whole
    /// register, where the ISA is not portable.
    PickLanes,
    /// The high half of the product of unsigned I64 scalars, or of unsigned I16 vectors.
    MulHigh,
    /// The product of the unsigned low halves of I64 lanes.
    MulHalves,
    /// The float16 numbers in I16 lanes, as floats.
    FromHalf,
    /// Floats rounded to float16, in I16 lanes.
    ToHalf,
}

/// `base + index * scale + offset`, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// An I64 scalar.
    pub base: Value,
    /// A signed index and its scale: 1, 2, 4 or 8. An I64 scalar, or an I32 or I64 vector in a gather.
    pub index: Option<(Value, u8)>,
    /// A constant.
    pub offset: i32,
}

impl From<Value> for Address {
    fn from(base: Value) -> Address {
        Address { base, index: None, offset: 0 }
    }
}

/// The lanes that touch memory. The others load as zero, and their addresses need not be valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Every lane.
    All,
    /// The first few.
    First(u8),
    /// Those where a mask, of either width, is true.
    Masked(Value),
    /// For a load: one element, into every lane.
    Splat,
}

/// Consecutive elements in memory, or scattered ones if the address has a vector index. No alignment is assumed.
///
/// Integers and bools narrower than their lanes are extended by their own sign and stored by truncation. The storage
/// types load to, and round from, F32 lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Where lane 0 is.
    pub address: Address,
    /// The type in memory.
    pub element: ScalarType,
    /// Which lanes.
    pub part: Part,
}

impl Address {
    /// The values that it is made of.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        std::iter::once(self.base).chain(self.index.map(|(index, _)| index))
    }
}

impl Access {
    /// The values that it is made of.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        self.address.operands().chain(if let Part::Masked(mask) = self.part { Some(mask) } else { None })
    }
}

/// A value that a loop carries from one pass to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carry {
    /// Its value on entry.
    pub init: Value,
    /// Its value during a pass. What the body yields is its value in the next pass, or after the loop.
    pub current: Value,
    /// Its value after the loop.
    pub result: Value,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inst {
    /// A result, an operation and its operands.
    Op(Value, Op, SmallVec<[Value; 3]>),
    /// A read.
    Load(Value, Access),
    /// A write. The address has no vector index.
    Store(Value, Access),
    /// A write of a whole register, to an address that is a multiple of its size, that need not pass through the
    /// caches. Other threads are sure to see it only after a `FinishStreams`.
    Stream(Value, Access),
    /// Waits for the earlier `Stream`s.
    FinishStreams,
    /// A hint that an address, valid or not, will be read soon.
    Prefetch(Address),
    /// Exchanges 1 for the 64 bits at an address, atomically, and gives what was there.
    Claim(Value, Address),
    /// Whether a `PickLess` or `PickGreater` may have met a NaN since the last `TakeInvalid`: never false if one did.
    /// Only where the ISA is not portable.
    TakeInvalid(Value),
    /// Runs its body, and again for as long as `repeat`, which the body defines, is true.
    Loop {
        /// What it carries.
        carried: Vec<Carry>,
        /// One pass.
        body: Block,
        /// A scalar truth value.
        repeat: Value,
    },
    /// Runs one of two blocks.
    If {
        /// A scalar truth value.
        condition: Value,
        /// Whether the condition is rarely true.
        rare: bool,
        /// The block for true, then that for false.
        arms: [Block; 2],
        /// What the chosen block yields.
        results: Vec<Value>,
    },
    /// Runs the tasks `0..count` of a leaf. Only in the entry.
    Call {
        /// The leaf.
        leaf: FunctionId,
        /// I64 scalars. The leaf's first parameter is the address of an array of them.
        environment: Vec<Value>,
        /// The number of tasks.
        count: Value,
        /// The address of a `Threads` to run them on. If it or its callback is null, or with none, the leaf is called
        /// directly.
        threads: Option<Value>,
    },
    /// Leaves the function, with an I64 scalar that only the entry returns. Ends its block.
    Return(Value),
}

impl Inst {
    /// What it reads, apart from what its blocks read, yield and carry.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match self {
            Inst::Op(_, _, operands) => SmallVec::from_slice(operands),
            Inst::Load(_, access) => access.operands().collect(),
            Inst::Store(value, access) | Inst::Stream(value, access) => access.operands().chain([*value]).collect(),
            Inst::Prefetch(address) | Inst::Claim(_, address) => address.operands().collect(),
            Inst::TakeInvalid(_) | Inst::FinishStreams => SmallVec::new(),
            Inst::Loop { repeat: value, .. } | Inst::If { condition: value, .. } | Inst::Return(value) => {
                SmallVec::from_slice(&[*value])
            }
            Inst::Call { environment, count, threads, .. } => {
                environment.iter().chain([count]).chain(threads).copied().collect()
            }
        }
    }
}

/// Instructions, and the values that they yield to the loop or choice around them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    /// In order.
    pub insts: Vec<Inst>,
    /// One for each carried value or result.
    pub yields: Vec<Value>,
}

impl Block {
    /// A block that does nothing but yield some values.
    pub fn yielding(yields: Vec<Value>) -> Block {
        Block { insts: Vec::new(), yields }
    }

    /// How many instructions and yields it has, those of the blocks inside it included.
    pub fn size(&self) -> usize {
        let size = |inst: &Inst| match inst {
            Inst::Loop { body, .. } => 1 + body.size(),
            Inst::If { arms, .. } => 1 + arms[0].size() + arms[1].size(),
            Inst::Call { environment, .. } => 1 + environment.len(),
            _ => 1,
        };
        self.yields.len() + self.insts.iter().map(size).sum::<usize>()
    }
}

/// A function of four I64 scalars. Running off its end returns 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// Every value.
    pub values: PrimaryMap<Value, (Type, Def)>,
    /// The code.
    pub body: Block,
}

/// A leaf of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "leaf");

/// The code of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// A `tcomp_runtime::abi::Entry`: checks and calls, on scalars alone.
    pub entry: Function,
    /// Each a `tcomp_runtime::abi::Tasks`: loop nests that call nothing.
    pub leaves: PrimaryMap<FunctionId, Function>,
}
