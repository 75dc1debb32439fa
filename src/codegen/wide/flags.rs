//! Conditions on the flags.

use iced_x86::{Code, Mnemonic};

/// A condition on the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    Equal,
    NotEqual,
    Less,
    GreaterOrEq,
    LessOrEq,
    Greater,
    Below,
    AboveOrEq,
    BelowOrEq,
    Above,
}

/// The instructions that test a condition.
pub struct Testers {
    /// The condition that holds when this one does not.
    pub opposite: Flags,
    /// Writes it to a byte.
    pub set: Mnemonic,
    /// Moves if it holds.
    pub conditional_move: Mnemonic,
    /// The short and the near jump.
    pub jumps: [Code; 2],
}

impl Flags {
    /// Its opposite, and the instructions that test it.
    pub fn testers(self) -> Testers {
        use Code::*;
        use Mnemonic::*;
        let (opposite, set, conditional_move, jumps) = match self {
            Flags::Equal => (Flags::NotEqual, Sete, Cmove, [Je_rel8_64, Je_rel32_64]),
            Flags::NotEqual => (Flags::Equal, Setne, Cmovne, [Jne_rel8_64, Jne_rel32_64]),
            Flags::Less => (Flags::GreaterOrEq, Setl, Cmovl, [Jl_rel8_64, Jl_rel32_64]),
            Flags::GreaterOrEq => (Flags::Less, Setge, Cmovge, [Jge_rel8_64, Jge_rel32_64]),
            Flags::LessOrEq => (Flags::Greater, Setle, Cmovle, [Jle_rel8_64, Jle_rel32_64]),
            Flags::Greater => (Flags::LessOrEq, Setg, Cmovg, [Jg_rel8_64, Jg_rel32_64]),
            Flags::Below => (Flags::AboveOrEq, Setb, Cmovb, [Jb_rel8_64, Jb_rel32_64]),
            Flags::AboveOrEq => (Flags::Below, Setae, Cmovae, [Jae_rel8_64, Jae_rel32_64]),
            Flags::BelowOrEq => (Flags::Above, Setbe, Cmovbe, [Jbe_rel8_64, Jbe_rel32_64]),
            Flags::Above => (Flags::BelowOrEq, Seta, Cmova, [Ja_rel8_64, Ja_rel32_64]),
        };
        Testers { opposite, set, conditional_move, jumps }
    }
}
