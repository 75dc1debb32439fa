//! Size expressions as TC text.

use std::fmt;

use itertools::Itertools;

use super::{Atom, Size, Symbol};

impl Size {
    /// This expression as TC text, with the given names for symbols.
    pub fn show(&self, name: &impl Fn(Symbol) -> String) -> String {
        let mut parts: Vec<(i64, String)> = Vec::new();
        for term in self.terms() {
            let alone = term.factors.len() == 1 && term.coefficient == 1;
            let factors = term.factors.iter().map(|atom| atom.show(name, alone)).join(" * ");
            let scale = term.coefficient.unsigned_abs();
            parts.push((term.coefficient, if scale == 1 { factors } else { format!("{scale} * {factors}") }));
        }
        if self.constant != 0 || parts.is_empty() {
            parts.push((self.constant, self.constant.unsigned_abs().to_string()));
        }
        if let Some(positive) = parts.iter().position(|(sign, _)| *sign > 0) {
            parts[..=positive].rotate_right(1);
        }
        let sign = |at: usize, is_negative: bool| match (at, is_negative) {
            (0, false) => "",
            (0, true) => "-",
            (_, false) => " + ",
            (_, true) => " - ",
        };
        parts.iter().enumerate().map(|(at, (value, text))| format!("{}{text}", sign(at, *value < 0))).collect()
    }
}

impl Atom {
    fn show(&self, name: &impl Fn(Symbol) -> String, alone: bool) -> String {
        let list = || self.operands().iter().map(|operand| operand.show(name)).join(", ");
        let tight = |size: &Size| match size.terms.is_none() || size.as_symbol().is_some() {
            true => size.show(name),
            false => format!("({})", size.show(name)),
        };
        let infix = |pair: &[Size; 2], operator| {
            let text = format!("{} {operator} {}", tight(&pair[0]), tight(&pair[1]));
            if alone { text } else { format!("({text})") }
        };
        match self {
            Atom::Symbol(symbol) => name(*symbol),
            Atom::Div(pair) => infix(pair, '/'),
            Atom::Rem(pair) => infix(pair, '%'),
            Atom::Min(_) => format!("min({})", list()),
            Atom::Max(_) => format!("max({})", list()),
            Atom::Power(_) => format!("exp2({})", list()),
            Atom::Sum(_) => format!("({})", list()),
            Atom::Overflow => "overflow".to_owned(),
        }
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Symbol::Size(number) => write!(f, "size{number}"),
            Symbol::Stride(number) => write!(f, "stride{number}"),
            Symbol::Step(number) => write!(f, "step{number}"),
            Symbol::Axis(number) => write!(f, "axis{number}"),
            Symbol::Local(number) => write!(f, "local{number}"),
        }
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(&|symbol| symbol.to_string()))
    }
}
