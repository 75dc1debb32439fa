//! Operations, in generic and custom form, and the regions and blocks inside them.

use super::location::Owner;
use super::{Argument, Operand, Parser};
use crate::ir::{BlockId, Name, OpId, OpState, ParseHook, RegionId, Result};

impl<'a> Parser<'a> {
    /// Takes an operation, and puts it at the end of a block.
    pub(super) fn operation(&mut self, block: BlockId) -> Result<()> {
        let (start, place) = (self.offset, self.place());
        let names = self.result_names()?;
        let (name, parse_rest) = self.operation_name()?;
        let outer_dialect = self.default_dialect;
        self.default_dialect = self.module.def_of_name(name).map_or(outer_dialect, |def| def.default_dialect);
        let mut state = OpState::new(name).at(place);
        parse_rest(self, &mut state)?;
        self.default_dialect = outer_dialect;
        let op = self.module.append(block, state);
        let location = self.trailing_location()?;
        self.late_locations.extend(location.map(|location| (Owner::Op(op), location)));
        self.bind_results(op, &names, start)
    }

    /// `%a, %b:2 =`
    fn result_names(&mut self) -> Result<Vec<(Operand<'a>, u32)>> {
        if !self.at("%") {
            return Ok(Vec::new());
        }
        let names = self.separated(|parser| {
            let (start, name) = (parser.offset, parser.value_name()?);
            match parser.after(":", Self::integer)? {
                Some(0) => Err(parser.error_at(start, "a name must stand for at least one result")),
                count => Ok((name, count.unwrap_or(1))),
            }
        })?;
        self.expect("=")?;
        Ok(names)
    }

    fn bind_results(&mut self, op: OpId, names: &[(Operand<'a>, u32)], start: usize) -> Result<()> {
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        let actual = self.module.results(op).len();
        if named != 0 && named != actual {
            return Err(self.error_at(start, format!("{named} results are named but the operation has {actual}")));
        }
        let mut next = 0;
        for &(name, count) in names {
            self.define(name, self.module.results(op)[next], count)?;
            next += count as usize;
        }
        Ok(())
    }

    /// A name in quotes, which the generic form follows; or a bare one, with the rule for what follows.
    fn operation_name(&mut self) -> Result<(Name, ParseHook)> {
        let start = self.offset;
        if self.at("\"") {
            let name = self.string()?;
            if name.is_empty() || name.contains('\0') {
                return Err(self.error_at(start, "an operation's name cannot be empty or hold a null"));
            }
            return Ok((self.module.name(&name), |parser, state| parser.generic_operation(state)));
        }
        let word = self.word().map_err(|_| self.expected("an operation"))?;
        let name = match word {
            "module" => self.module.name("builtin.module"),
            _ if word.contains('.') => self.module.name(word),
            _ => self.module.name(&[self.default_dialect, ".", word].concat()),
        };
        match self.module.def_of_name(name).and_then(|def| def.syntax) {
            Some(syntax) => Ok((name, syntax.parse)),
            None => Err(self.error_at(
                start,
                format!("`{word}` has no custom syntax here: write it in generic form, with its name in quotes"),
            )),
        }
    }

    /// `(%x)[^next] <{properties}> ({region}) {attributes} : (types) -> types`
    fn generic_operation(&mut self, state: &mut OpState) -> Result<()> {
        let operands = self.enclosed("(", ")", Self::operands)?;
        if self.at("[") {
            state.successors = self.enclosed("[", "]", |parser| parser.separated(Self::label))?;
        }
        if self.at("<") {
            state.properties = Some(self.enclosed("<", ">", Self::attribute)?);
        }
        if self.eat("(") {
            state.regions = self.separated(|parser| parser.region(&[]))?.into();
            self.expect(")")?;
        }
        self.attr_dict(state)?;
        self.colon_signature(state, &operands)
    }

    /// Takes `: (types) -> types`, and gives an operation these operands and its results.
    pub fn colon_signature(&mut self, state: &mut OpState, operands: &[Operand<'a>]) -> Result<()> {
        self.expect(":")?;
        let (inputs, results) = self.signature()?;
        state.operands.extend(self.resolve_all(operands, &inputs)?);
        state.results.extend(results);
        Ok(())
    }

    /// Takes `{...}`. Any `arguments` are those of its entry block, which then has no label.
    pub fn region(&mut self, arguments: &[Argument<'a>]) -> Result<RegionId> {
        self.nested(|parser| {
            parser.expect("{")?;
            parser.open_scope();
            let region = parser.module.create_region();
            let mut block = parser.unlabelled_entry(region, arguments)?;
            while !parser.eat("}") {
                match block {
                    Some(block) if !parser.at("^") => parser.operation(block)?,
                    _ => block = Some(parser.block_header(region)?),
                }
            }
            parser.close_scope()?;
            Ok(region)
        })
    }

    /// Like [`Parser::region`], but `{}` is one empty block rather than none.
    pub fn body(&mut self, arguments: &[Argument<'a>]) -> Result<RegionId> {
        let region = self.region(arguments)?;
        if self.module.blocks(region).is_empty() {
            let block = self.module.create_block();
            self.module.append_block(region, block);
        }
        Ok(region)
    }

    fn unlabelled_entry(&mut self, region: RegionId, arguments: &[Argument<'a>]) -> Result<Option<BlockId>> {
        if arguments.is_empty() && (self.at("^") || self.at("}")) {
            return Ok(None);
        }
        if self.at("^") {
            return Err(self.error("an entry block whose arguments are named already cannot have a label"));
        }
        let block = self.module.create_block();
        self.module.append_block(region, block);
        arguments.iter().try_for_each(|&argument| self.define_argument(block, argument))?;
        Ok(Some(block))
    }

    /// `^label(%x: type):`
    fn block_header(&mut self, region: RegionId) -> Result<BlockId> {
        let (start, block) = (self.offset, self.label()?);
        if self.module.block_region(block).is_some() {
            return Err(self.error_at(start, "this label is already defined"));
        }
        self.module.append_block(region, block);
        if self.at("(") {
            self.list("(", ")", |parser| {
                parser.argument().and_then(|argument| parser.define_argument(block, argument))
            })?;
        }
        self.expect(":")?;
        Ok(block)
    }
}
