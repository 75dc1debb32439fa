//! Affine maps and sets.

use rustc_hash::FxHashMap;

use super::Parser;
use crate::ir::{AffineExpr, AffineMap, AffineOp, AffineSet, Constraint, Relation, Result};

/// The names that a map or set declares.
#[derive(Default)]
struct Variables<'a> {
    by_name: FxHashMap<&'a str, AffineExpr>,
    dims: u32,
    symbols: u32,
}

/// An expression, and whether a dimension occurs in it.
type Term = (AffineExpr, bool);

impl<'a> Parser<'a> {
    /// Takes `(i, j)[n] -> (i + n, j)`.
    pub fn affine_map(&mut self) -> Result<AffineMap> {
        let variables = self.variables()?;
        self.expect("->")?;
        let results = self.list("(", ")", |parser| Ok(parser.sum(&variables)?.0))?;
        Ok(AffineMap { dims: variables.dims, symbols: variables.symbols, results })
    }

    /// Takes `(i)[n] : (i >= 0, i <= n)`.
    pub fn affine_set(&mut self) -> Result<AffineSet> {
        let variables = self.variables()?;
        self.expect(":")?;
        let constraints = self.list("(", ")", |parser| {
            let left = parser.sum(&variables)?.0;
            let relations = [(">", Relation::AtLeast), ("<", Relation::AtMost), ("=", Relation::Equal)];
            let found = relations.into_iter().find(|(first, _)| parser.eat(first));
            let (_, relation) = found.ok_or_else(|| parser.expected("`>=`, `<=` or `==`"))?;
            parser.expect("=")?;
            Ok(Constraint { left, relation, right: parser.sum(&variables)?.0 })
        })?;
        Ok(AffineSet { dims: variables.dims, symbols: variables.symbols, constraints })
    }

    fn variables(&mut self) -> Result<Variables<'a>> {
        let mut variables = Variables::default();
        let mut declare = |parser: &mut Self, count: &mut u32, kind: fn(u32) -> AffineExpr| {
            let (start, name) = (parser.offset, parser.word()?);
            if variables.by_name.insert(name, kind(*count)).is_some() {
                return Err(parser.error_at(start, format!("`{name}` is declared twice")));
            }
            *count += 1;
            Ok(())
        };
        self.list("(", ")", |parser| declare(parser, &mut variables.dims, AffineExpr::Dim))?;
        if self.at("[") {
            self.list("[", "]", |parser| declare(parser, &mut variables.symbols, AffineExpr::Symbol))?;
        }
        Ok(variables)
    }

    fn sum(&mut self, variables: &Variables) -> Result<Term> {
        let (mut sum, mut has_dim) = self.product(variables)?;
        while let Some(op) = [AffineOp::Add, AffineOp::Sub].into_iter().find(|op| self.eat(op.spelling())) {
            let (term, term_has_dim) = self.product(variables)?;
            (sum, has_dim) = (sum.apply(op, term), has_dim || term_has_dim);
        }
        Ok((sum, has_dim))
    }

    fn product(&mut self, variables: &Variables) -> Result<Term> {
        let (mut product, mut has_dim) = self.factor(variables)?;
        loop {
            let start = self.offset;
            let divisions = [AffineOp::FloorDiv, AffineOp::CeilDiv, AffineOp::Mod];
            let op = if self.eat("*") {
                Some(AffineOp::Mul)
            } else {
                divisions.into_iter().find(|op| self.eat_keyword(op.spelling()))
            };
            let Some(op) = op else { return Ok((product, has_dim)) };
            let (factor, factor_has_dim) = self.factor(variables)?;
            if factor_has_dim && (has_dim || op != AffineOp::Mul) {
                let side = if op == AffineOp::Mul { "one side" } else { "the right side" };
                return Err(self.error_at(
                    start,
                    format!("this is not affine: {side} of `{}` must be free of dimensions", op.spelling()),
                ));
            }
            (product, has_dim) = (product.apply(op, factor), has_dim || factor_has_dim);
        }
    }

    fn factor(&mut self, variables: &Variables) -> Result<Term> {
        if self.eat("-") {
            return Ok(match self.nested(|parser| parser.factor(variables))? {
                (AffineExpr::Const(value), _) => (AffineExpr::Const(-value), false),
                (operand, has_dim) => (AffineExpr::Neg(Box::new(operand)), has_dim),
            });
        }
        if self.at("(") {
            return self.nested(|parser| parser.enclosed("(", ")", |parser| parser.sum(variables)));
        }
        if self.at_number() {
            return Ok((AffineExpr::Const(self.integer()?), false));
        }
        let variable =
            variables.by_name.get(self.peek_word()).ok_or_else(|| self.expected("a number or a declared name"))?;
        self.word()?;
        Ok((variable.clone(), matches!(variable, AffineExpr::Dim(_))))
    }
}
