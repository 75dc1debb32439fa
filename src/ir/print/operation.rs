//! Operations, regions, blocks and the names of values.

use std::mem::replace;

use super::{Form, Printer};
use crate::ir::{BlockId, Definition, OpId, RegionId, ValueId};

impl Printer<'_> {
    pub(super) fn operation(&mut self, op: OpId) {
        let module = self.module;
        if self.name_values(module.results(op)) {
            self.values(module.results(op)).text(" = ");
        } else if let [first, rest @ ..] = module.results(op) {
            self.result_pack(*first);
            if !rest.is_empty() {
                self.text(":").display(rest.len() + 1);
            }
            self.text(" = ");
        }
        let (def, outer_dialect) = (module.def(op), self.default_dialect);
        self.default_dialect = def.map_or("", |def| def.default_dialect);
        match def.and_then(|def| def.syntax).filter(|_| self.form == Form::Custom) {
            Some(syntax) => {
                let name = module.op_name(op);
                let short =
                    name.split_once('.').filter(|&(dialect, rest)| dialect == outer_dialect && !rest.contains('.'));
                (syntax.print)(self.text(short.map_or(name, |(_, rest)| rest)), op);
            }
            None => self.generic_operation(op),
        }
        self.default_dialect = outer_dialect;
        self.trailing_location(module.location(op));
    }

    fn generic_operation(&mut self, op: OpId) {
        let module = self.module;
        self.string(module.op_name(op)).text("(").values(module.operands(op)).text(")");
        if let successors @ [_, ..] = module.successors(op) {
            self.text("[").separated(successors.iter().copied(), Self::label).text("]");
        }
        if let Some(properties) = module.properties_attr(op) {
            self.text(" <").attribute(properties).text(">");
        }
        if let regions @ [_, ..] = module.regions(op) {
            self.text(" (").separated(regions.iter().copied(), Self::region).text(")");
        }
        if let attributes @ [_, ..] = module.attributes(op) {
            self.text(" ").dictionary(attributes);
        }
        self.colon_signature(op);
    }

    /// Writes ` : (types) -> types` for an operation's operands and results.
    pub fn colon_signature(&mut self, op: OpId) -> &mut Self {
        let module = self.module;
        self.text(" : (").types(module.types_of(module.operands(op))).text(") -> ");
        self.result_types(module.types_of(module.results(op)))
    }

    /// Writes a region. Its entry block has a label if it has arguments or is empty.
    pub fn region(&mut self, region: RegionId) -> &mut Self {
        let module = self.module;
        let needs_label = |&entry: &BlockId| !module.arguments(entry).is_empty() || module.last_op(entry).is_none();
        self.blocks(region, module.blocks(region).first().is_some_and(needs_label))
    }

    /// Writes a region whose entry block has no label, as its arguments have been written already.
    pub fn body(&mut self, region: RegionId) -> &mut Self {
        self.blocks(region, false)
    }

    fn blocks(&mut self, region: RegionId, label_entry: bool) -> &mut Self {
        let module = self.module;
        for (number, &block) in (0..).zip(module.blocks(region)) {
            self.block_numbers[block] = number;
        }
        self.text("{");
        for (number, &block) in module.blocks(region).iter().enumerate() {
            if number > 0 || label_entry {
                self.newline().label(block);
                if let arguments @ [_, ..] = module.arguments(block) {
                    self.text("(").separated(arguments.iter().copied(), Self::argument).text(")");
                }
                self.text(":");
            }
            self.indent += 1;
            for op in module.ops(block) {
                self.newline().operation(op);
            }
            self.indent -= 1;
        }
        self.newline().text("}")
    }

    fn label(&mut self, block: BlockId) -> &mut Self {
        let number = self.block_numbers[block];
        self.text("^bb").display(number)
    }

    /// Writes `%x: type`, and any location.
    pub fn argument(&mut self, value: ValueId) -> &mut Self {
        let ty = self.module.type_of(value);
        self.value(value).text(": ").ty(ty).argument_location(value)
    }

    /// Writes the location of an argument, if it has one.
    pub fn argument_location(&mut self, value: ValueId) -> &mut Self {
        self.trailing_location(self.module.values[value].location.expand())
    }

    /// Writes the name of a value.
    pub fn value(&mut self, value: ValueId) -> &mut Self {
        let has_name = match self.module.definition(value) {
            Definition::Argument(..) => self.name_values(&[value]),
            Definition::Result(op, _) => self.name_values(self.module.results(op)),
        };
        if has_name {
            let (name, earlier) = self.value_names[&value];
            self.text("%").text(name);
            return if earlier > 0 { self.text(".").display(earlier) } else { self };
        }
        match self.module.definition(value) {
            Definition::Argument(..) => {
                let number = number_of(&mut self.value_numbers[value], &mut self.next_argument);
                self.text("%arg").display(number)
            }
            Definition::Result(op, index) => match *self.module.results(op) {
                [first, _, ..] => self.result_pack(first).text("#").display(index),
                _ => self.result_pack(value),
            },
        }
    }

    /// Gives names to an argument, or to the results of an operation, if each has one. Says whether they have.
    fn name_values(&mut self, values: &[ValueId]) -> bool {
        let Some(&first) = values.first().filter(|_| self.form == Form::Custom) else { return false };
        if self.value_numbers[first].is_none() && !self.value_names.contains_key(&first) {
            let is_free = |name: &&str| {
                let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                is_word && name.strip_prefix("arg").unwrap_or(name).starts_with(|first: char| !first.is_ascii_digit())
            };
            let name = |&value: &ValueId| (self.module.context().name_value)(self.module, value).filter(is_free);
            let names: Option<Vec<_>> = values.iter().map(name).collect();
            for (&value, name) in values.iter().zip(names.unwrap_or_default()) {
                let count = self.name_counts.entry(name).or_default();
                self.value_names.insert(value, (name, replace(count, *count + 1)));
            }
        }
        self.value_names.contains_key(&first)
    }

    fn result_pack(&mut self, first: ValueId) -> &mut Self {
        let number = number_of(&mut self.value_numbers[first], &mut self.next_result);
        self.text("%").display(number)
    }

    /// Writes values with commas between them.
    pub fn values(&mut self, values: &[ValueId]) -> &mut Self {
        self.separated(values.iter().copied(), Self::value)
    }

    /// Writes `%a, %b : type, type`, or nothing if there are no values.
    pub fn typed_values(&mut self, values: &[ValueId]) -> &mut Self {
        let module = self.module;
        if values.is_empty() { self } else { self.values(values).text(" : ").types(module.types_of(values)) }
    }
}

/// Values are numbered as they are first mentioned.
fn number_of(slot: &mut Option<u32>, next: &mut u32) -> u32 {
    *slot.get_or_insert_with(|| replace(next, *next + 1))
}
