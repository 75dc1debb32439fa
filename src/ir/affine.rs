//! Affine expressions, maps and sets. They keep the form in which they were written.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

/// An operator of an [`AffineExpr`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineOp {
    /// `+`
    Add,
    /// `-`
    Sub,
    /// `*`. One side must be free of dimensions.
    Mul,
    /// `floordiv`. The right side must be free of dimensions.
    FloorDiv,
    /// `ceildiv`, likewise.
    CeilDiv,
    /// `mod`, likewise.
    Mod,
}

impl AffineOp {
    /// How it is written.
    pub fn spelling(self) -> &'static str {
        match self {
            AffineOp::Add => "+",
            AffineOp::Sub => "-",
            AffineOp::Mul => "*",
            AffineOp::FloorDiv => "floordiv",
            AffineOp::CeilDiv => "ceildiv",
            AffineOp::Mod => "mod",
        }
    }

    fn is_additive(self) -> bool {
        matches!(self, AffineOp::Add | AffineOp::Sub)
    }
}

/// Arithmetic on the dimensions and symbols of a map or set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AffineExpr {
    /// The dimension with this number.
    Dim(u32),
    /// The symbol with this number.
    Symbol(u32),
    /// A number.
    Const(i64),
    /// A negation.
    Neg(Box<AffineExpr>),
    /// One or more operators of the same precedence, applied left to right, so that a long sum is not a deep tree.
    Chain(Box<AffineExpr>, Vec<(AffineOp, AffineExpr)>),
}

impl AffineExpr {
    /// `self op right`.
    pub fn apply(self, op: AffineOp, right: AffineExpr) -> AffineExpr {
        match self {
            AffineExpr::Chain(first, mut rest) if rest[0].0.is_additive() == op.is_additive() => {
                rest.push((op, right));
                AffineExpr::Chain(first, rest)
            }
            left => AffineExpr::Chain(Box::new(left), vec![(op, right)]),
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            AffineExpr::Chain(_, rest) if rest[0].0.is_additive() => 0,
            AffineExpr::Chain(..) => 1,
            _ => 2,
        }
    }

    fn write_operand(&self, f: &mut Formatter<'_>, least_precedence: u8) -> fmt::Result {
        if self.precedence() < least_precedence { write!(f, "({self})") } else { self.fmt(f) }
    }
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            AffineExpr::Dim(number) => write!(f, "d{number}"),
            AffineExpr::Symbol(number) => write!(f, "s{number}"),
            // MLIR reads a sign and then a literal, which must itself fit.
            AffineExpr::Const(i64::MIN) => write!(f, "({} - 1)", i64::MIN + 1),
            AffineExpr::Const(value) => write!(f, "{value}"),
            AffineExpr::Neg(operand) => {
                f.write_str("-")?;
                operand.write_operand(f, 2)
            }
            AffineExpr::Chain(first, rest) => {
                first.write_operand(f, self.precedence())?;
                rest.iter().try_for_each(|(op, operand)| {
                    write!(f, " {} ", op.spelling())?;
                    operand.write_operand(f, self.precedence() + 1)
                })
            }
        }
    }
}

/// `(d0, d1)[s0] -> (d0 + s0, d1)`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffineMap {
    /// The number of dimensions.
    pub dims: u32,
    /// The number of symbols.
    pub symbols: u32,
    /// What they map to.
    pub results: Vec<AffineExpr>,
}

/// How the two sides of a [`Constraint`] compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// `==`
    Equal,
    /// `>=`
    AtLeast,
    /// `<=`
    AtMost,
}

/// One condition of an [`AffineSet`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    /// The left side.
    pub left: AffineExpr,
    /// The comparison.
    pub relation: Relation,
    /// The right side.
    pub right: AffineExpr,
}

/// `(d0)[s0] : (d0 >= 0, d0 <= s0)`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffineSet {
    /// The number of dimensions.
    pub dims: u32,
    /// The number of symbols.
    pub symbols: u32,
    /// What holds of every point.
    pub constraints: Vec<Constraint>,
}

fn write_variables(f: &mut Formatter<'_>, dims: u32, symbols: u32) -> fmt::Result {
    write!(f, "({})", (0..dims).map(AffineExpr::Dim).format(", "))?;
    if symbols > 0 {
        write!(f, "[{}]", (0..symbols).map(AffineExpr::Symbol).format(", "))?;
    }
    Ok(())
}

impl Display for AffineMap {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_variables(f, self.dims, self.symbols)?;
        write!(f, " -> ({})", self.results.iter().format(", "))
    }
}

impl Display for Constraint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let relation = match self.relation {
            Relation::Equal => "==",
            Relation::AtLeast => ">=",
            Relation::AtMost => "<=",
        };
        write!(f, "{} {relation} {}", self.left, self.right)
    }
}

impl Display for AffineSet {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_variables(f, self.dims, self.symbols)?;
        write!(f, " : ({})", self.constraints.iter().format(", "))
    }
}
