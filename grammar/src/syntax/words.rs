//! Tells keywords from names, for the words that are keywords only where no name could stand.
//!
//! ```text
//! if (x) { ... }     a branch             if(i) = X(i)     writes the tensor `if`
//! inc(A) Y = ...     a call, then more    half(N) Y        declares `Y`
//! ```
//! That takes a look past a list in parentheses, which the grammar cannot have.

use std::collections::VecDeque;

use super::ast::Assign;
use super::token::{Brackets, Scanned, Token};
use crate::base::type_named;

/// The tokens of a source, with those words changed.
pub struct Words<'s, I> {
    source: I,
    ahead: VecDeque<Scanned<'s>>,
    open: Brackets,
    /// Whether the last token ends an operand or a statement, so that a name would start a statement.
    at_boundary: bool,
    /// How many of the next tokens are known to belong to the current statement.
    settled: usize,
    /// Whether a statement starts after those.
    settled_whole: bool,
}

impl<'s, I: Iterator<Item = Scanned<'s>>> Words<'s, I> {
    pub fn new(source: I) -> Self {
        let ahead = VecDeque::new();
        Words { source, ahead, open: Brackets::default(), at_boundary: false, settled: 0, settled_whole: false }
    }

    /// The token at a position from the current one, unless the source ends or has an error by then.
    fn peek(&mut self, position: usize) -> Option<Token<'s>> {
        while self.ahead.len() <= position && !matches!(self.ahead.back(), Some(Err(_))) {
            self.ahead.push_back(self.source.next()?);
        }
        self.ahead.get(position)?.as_ref().ok().map(|(_, token, _)| *token)
    }

    /// The position after the list that starts at a position, or that position if none does.
    fn after_list(&mut self, mut position: usize) -> usize {
        let mut open = 0;
        loop {
            match self.peek(position) {
                Some(Token::OpenParen) => open += 1,
                Some(Token::CloseParen) if open > 0 => open -= 1,
                Some(_) if open > 0 => {}
                _ => return position,
            }
            position += 1;
            if open == 0 {
                return position;
            }
        }
    }

    fn replace(&mut self, position: usize, new: Token<'s>) {
        if let Ok((_, token, _)) = &mut self.ahead[position] {
            *token = new;
        }
    }

    /// Makes one token of `sort=!` or `argsort=!`, if one is at a position.
    fn join_sort(&mut self, position: usize) {
        let assign = match [0, 1, 2].map(|offset| self.peek(position + offset)) {
            [Some(Token::Name("sort")), Some(Token::Equals), Some(Token::Bang)] => Assign::Sort,
            [Some(Token::Name("argsort")), Some(Token::Equals), Some(Token::Bang)] => Assign::ArgSort,
            _ => return,
        };
        let parts: Vec<_> = self.ahead.range(position..position + 3).flatten().copied().collect();
        if parts[0].2 == parts[1].0 && parts[1].2 == parts[2].0 {
            self.ahead.drain(position + 1..position + 3);
            self.ahead[position] = Ok((parts[0].0, Token::Assign(assign), parts[2].2));
        }
    }

    /// Whether what is at a position can follow a whole statement, and is not the name that a declaration ends with.
    fn starts_statement(&mut self, position: usize) -> bool {
        let word = match self.peek(position) {
            Some(Token::Name(word)) => word,
            other => return matches!(other, Some(Token::Scalar(_) | Token::Semicolon | Token::CloseBrace)),
        };
        matches!(word, "for" | "size" | "if" | "while" | "break")
            || type_named(word).is_some()
            || matches!(
                self.peek(position + 1),
                Some(Token::OpenParen | Token::Equals | Token::Assign(_) | Token::Comma)
            )
    }

    /// Decides what the first word of a statement is, how many tokens that accounts for, and whether a statement
    /// may start after those.
    fn classify(&mut self, first: Token<'s>) -> (Token<'s>, usize, bool) {
        let end = self.after_list(1);
        let Token::Name(word) = first else { return (first, end + 1, true) };
        self.join_sort(end);
        let (has_list, next) = (end > 1, self.peek(end));
        match (word, next) {
            (_, Some(Token::Equals | Token::Assign(_) | Token::Comma)) => (first, end + 1, false),
            ("if", _) => (Token::If, 1, false),
            ("while", _) => (Token::While, 1, false),
            ("break", _) if !has_list => (Token::Break, 1, true),
            ("else", Some(Token::OpenBrace | Token::Name("if"))) if !has_list => (Token::Else, 1, true),
            (_, Some(Token::Name(_))) if type_named(word).is_some() => (first, end + 1, true),
            _ if has_list && self.starts_statement(end) => (Token::Callee(word), end, true),
            _ => (first, end + 1, true),
        }
    }
}

impl<'s, I: Iterator<Item = Scanned<'s>>> Iterator for Words<'s, I> {
    type Item = Scanned<'s>;

    fn next(&mut self) -> Option<Scanned<'s>> {
        let Some(mut token) = self.peek(0) else { return self.ahead.pop_front() };
        let may_start = self.settled == 0 && self.at_boundary && self.open.braces > 0 && self.open.parens == 0;
        if may_start && matches!(token, Token::Name(_) | Token::Scalar(_)) {
            (token, self.settled, self.settled_whole) = self.classify(token);
            self.replace(0, token);
        }
        self.open.follow(token);
        self.at_boundary = match token {
            _ if self.settled > 0 => self.settled_whole,
            Token::Name(_) | Token::Number(_) | Token::Dimension(_) | Token::CloseParen => true,
            Token::OpenBrace | Token::CloseBrace | Token::Semicolon => true,
            _ => false,
        };
        self.settled = self.settled.saturating_sub(1);
        self.ahead.pop_front()
    }
}
