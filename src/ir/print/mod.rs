//! Writes MLIR text that parses back to the same IR.
//!
//! The public methods of [`Printer`] are the pieces from which dialects build their custom syntax.

mod attribute;
mod elements;
mod operation;
mod types;

use std::fmt::{Display, Write};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::word::{continues_word, starts_word};
use super::{Attr, BlockId, Module, Type, ValueId, verify};

/// A type or attribute with a longer text gets an alias if it is used twice, to keep output in proportion to input.
const LONGEST_REPEATED: usize = 256;

/// How operations are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// In their own syntax, where they have one.
    Custom,
    /// All alike, as any MLIR tool can read them.
    Generic,
}

/// The text of a module. One that does not verify is written in generic form.
pub fn print(module: &Module, form: Form) -> String {
    let form = if form == Form::Custom && verify(module).is_ok() { Form::Custom } else { Form::Generic };
    let mut printer = Printer::new(module, form);
    printer.kept_aliases();
    printer.operation(module.root());
    for resources in &module.resources {
        printer.text("\n").text(resources);
    }
    printer.text("\n");
    printer.finish()
}

/// The text of a type, after the definitions of any aliases that its length calls for.
pub fn type_to_string(module: &Module, ty: Type) -> String {
    let mut printer = Printer::new(module, Form::Generic);
    printer.ty(ty);
    printer.finish()
}

/// The text of an attribute, as [`parse_attribute`](super::parse_attribute) reads it.
pub fn attr_to_string(module: &Module, attr: Attr) -> String {
    let mut printer = Printer::new(module, Form::Generic);
    printer.attribute(attr);
    printer.finish()
}

/// The state of a print. Its methods can be chained.
pub struct Printer<'a> {
    /// The module being printed.
    pub module: &'a Module,
    form: Form,
    /// The definitions of aliases, which go before all else.
    preamble: String,
    out: String,
    /// Where the part of `out` that is not a copy of the preamble begins.
    start: usize,
    indent: usize,
    default_dialect: &'static str,
    /// Where in `out` each type and attribute was written, so that it is only formatted once.
    type_texts: SecondaryMap<Type, Span>,
    attr_texts: SecondaryMap<Attr, Span>,
    location_texts: SecondaryMap<Attr, Span>,
    /// The numbers of arguments, and of each operation's first result.
    value_numbers: SecondaryMap<ValueId, Option<u32>>,
    /// The name of each value that has one, with the number of earlier values of that name; and those counts.
    value_names: FxHashMap<ValueId, (&'a str, u32)>,
    name_counts: FxHashMap<&'a str, u32>,
    block_numbers: SecondaryMap<BlockId, u32>,
    next_result: u32,
    next_argument: u32,
    next_alias: u32,
}

/// A range of the output. An empty one stands for "not written yet".
type Span = (usize, usize);

impl<'a> Printer<'a> {
    fn new(module: &'a Module, form: Form) -> Self {
        Printer {
            module,
            form,
            preamble: String::new(),
            out: String::new(),
            start: 0,
            indent: 0,
            default_dialect: "builtin",
            type_texts: SecondaryMap::new(),
            attr_texts: SecondaryMap::new(),
            location_texts: SecondaryMap::new(),
            value_numbers: SecondaryMap::new(),
            value_names: FxHashMap::default(),
            name_counts: FxHashMap::default(),
            block_numbers: SecondaryMap::new(),
            next_result: 0,
            next_argument: 0,
            next_alias: 0,
        }
    }

    fn finish(mut self) -> String {
        self.out.replace_range(..self.start, &self.preamble);
        self.out
    }

    /// Defines the aliases that the bodies of dialects' types and attributes name.
    fn kept_aliases(&mut self) {
        let module = self.module;
        for (name, &value) in &module.aliases {
            self.text(name).text(" = ").attribute(value).text("\n");
            self.preamble.push_str(&self.out[self.start..]);
            self.start = self.out.len();
        }
    }

    /// Writes a type or attribute, or repeats what was written for it before. Gives the text to repeat next time.
    ///
    /// An alias for it starts with `sigil`, and is defined as that text between `open` and `close`.
    fn once(&mut self, (from, to): Span, [sigil, open, close]: [&str; 3], write: impl FnOnce(&mut Self)) -> Span {
        let start = self.out.len();
        if from == to {
            write(self);
        } else if to - from <= LONGEST_REPEATED {
            self.out.extend_from_within(from..to);
        } else {
            let alias = self.fresh_alias(sigil);
            self.preamble.extend([&alias, " = ", open, &self.out[from..to], close, "\n"]);
            self.text(&alias);
        }
        (start, self.out.len())
    }

    fn fresh_alias(&mut self, sigil: &str) -> String {
        loop {
            let alias = format!("{sigil}long{}", self.next_alias);
            self.next_alias += 1;
            if !self.module.aliases.contains_key(&alias) {
                return alias;
            }
        }
    }

    /// Writes text as it is.
    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Writes anything that can be displayed.
    pub fn display(&mut self, value: impl Display) -> &mut Self {
        write!(self.out, "{value}").expect("writing to a string succeeds");
        self
    }

    /// Starts a new line at the current indentation.
    pub fn newline(&mut self) -> &mut Self {
        self.out.push('\n');
        (0..self.indent).fold(self, |printer, _| printer.text("  "))
    }

    /// Writes items with commas between them.
    pub fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut item: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (position, value) in items.into_iter().enumerate() {
            if position > 0 {
                self.text(", ");
            }
            item(self, value);
        }
        self
    }

    /// Writes a string, in quotes and with escapes.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.out.push('"');
        for &byte in text.as_ref() {
            match byte {
                b'\\' => self.out.push_str("\\\\"),
                b' '..=b'~' if byte != b'"' => self.out.push(byte.into()),
                _ => _ = self.display(format_args!("\\{byte:02X}")),
            }
        }
        self.text("\"")
    }

    /// Writes a name bare if it can be, and otherwise as a string.
    pub fn key(&mut self, name: &str) -> &mut Self {
        let is_word = name.bytes().next().is_some_and(starts_word) && name.bytes().all(continues_word);
        if is_word { self.text(name) } else { self.string(name) }
    }

    /// Writes `@name`.
    pub fn symbol(&mut self, name: &str) -> &mut Self {
        self.text("@").key(name)
    }
}
