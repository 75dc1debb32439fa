//! Checks that a module is well formed.
//!
//! - A definition dominates its uses, except in a module and in a one-block region of an unknown operation.
//! - No value crosses into an isolated operation, such as a module or a function.
//! - A terminator, or an operation with successors, ends its block; a block that needs a terminator has one.
//! - A branch stays in its region, and does not go to the entry block.
//! - The symbols of a module have distinct names, and a call names one of them.
//! - Each registered operation passes its own checks.

mod dominance;

use rustc_hash::{FxHashMap, FxHashSet};

use self::dominance::Dominators;
use super::{AttrKind, BlockId, Definition, Error, Module, OpId, RegionId, Result, ValueId};

/// Checking a wider operation after each edit of one of its operands would take quadratic time.
const MAX_RECHECKED_OPERANDS: usize = 256;

/// Checks a whole module, in time that is linear in its size.
pub fn verify(module: &Module) -> Result<()> {
    let mut verifier = Verifier::default();
    let ops = module.walk(module.root());
    for &op in &ops {
        blame(module, op, verifier.structure(module, op))?;
    }
    // Own checks run when an operation closes, so that they can trust what is inside it.
    let mut open: Vec<OpId> = Vec::new();
    for next in ops.iter().copied().map(Some).chain([None]) {
        let parent = next.and_then(|op| module.parent_op(op));
        while let Some(op) = open.pop_if(|op| Some(*op) != parent) {
            blame(module, op, own_checks(module, op))?;
        }
        open.extend(next);
    }
    let mut tables = ops.into_iter().filter(|&op| module.def(op).is_some_and(|def| def.is_symbol_table));
    tables.try_for_each(|table| symbols(module, table))
}

/// Checks the neighbourhood of edits, without the cost of checking all of a module after each.
#[derive(Default)]
pub struct Verifier {
    dominators: FxHashMap<RegionId, Dominators>,
}

impl Verifier {
    /// Checks the operations that [`Module::watch`] reported, and those around them up to the enclosing function.
    ///
    /// Symbols, and operations with hundreds of operands, are left to [`verify`].
    pub fn verify_edit(&mut self, module: &Module, touched: &[OpId]) -> Result<()> {
        if touched.iter().any(|&op| !module.successors(op).is_empty()) {
            self.dominators.clear();
        }
        let mut affected = FxHashSet::default();
        for &op in touched {
            if module.is_erased(op) {
                let mut users = module.results(op).iter().flat_map(|&result| module.uses(result));
                users.try_for_each(|user| blame(module, user.op, self.structure(module, user.op)))?;
            } else if module.ancestors(op).last() == Some(module.root()) {
                let is_inside = |outer: &OpId| module.def(*outer).is_none_or(|def| !def.is_isolated);
                affected.extend(module.ancestors(op).skip(1).take_while(is_inside).chain([op]));
            }
        }
        affected.retain(|&op| module.operands(op).len() <= MAX_RECHECKED_OPERANDS);
        let mut affected: Vec<_> = affected.into_iter().map(|op| (module.ancestors(op).count(), op)).collect();
        affected.sort_unstable();
        affected.iter().try_for_each(|&(_, op)| blame(module, op, self.structure(module, op)))?;
        affected.iter().rev().try_for_each(|&(_, op)| blame(module, op, own_checks(module, op)))
    }

    fn structure(&mut self, module: &Module, op: OpId) -> Result<(), String> {
        for (index, &value) in module.operands(op).iter().enumerate() {
            self.availability(module, op, value).map_err(|problem| format!("operand {index} {problem}"))?;
        }
        let def = module.def(op);
        if def.is_none() && module.context().dialect_of(module.op_name(op)).is_some_and(|dialect| dialect.is_complete) {
            return Err("its dialect has no such operation".into());
        }
        if def.is_some() && module.properties_attr(op).is_some_and(|attr| module.as_dictionary(attr).is_none()) {
            return Err("its properties must be a dictionary".into());
        }
        let is_terminator = def.is_some_and(|def| def.is_terminator) || !module.successors(op).is_empty();
        if is_terminator && module.next_op(op).is_some() {
            return Err("it must be the last operation of its block".into());
        }
        successors(module, op)?;
        module.regions(op).iter().try_for_each(|&region| terminators(module, op, region))
    }

    /// Whether an operation may use a value.
    fn availability(&mut self, module: &Module, user: OpId, value: ValueId) -> Result<(), &'static str> {
        if module.defining_op(value).is_some_and(|op| module.is_erased(op)) {
            return Err("is the result of an operation that was erased");
        }
        let home = module.defining_block(value).ok_or(OUT_OF_SCOPE)?;
        let (beside, block) = ancestor_beside(module, user, home)?;
        let is_dominated = match module.definition(value) {
            _ if block != home => self.dominators_around(module, home).is_some_and(|tree| tree.dominates(home, block)),
            Definition::Argument(..) => true,
            Definition::Result(op, _) => module.is_before(op, beside) || is_unordered(module, home),
        };
        if is_dominated || !self.is_reachable(module, user) {
            Ok(())
        } else {
            Err("is used where its definition does not dominate")
        }
    }

    fn dominators_around(&mut self, module: &Module, block: BlockId) -> Option<&Dominators> {
        let region = module.block_region(block)?;
        Some(self.dominators.entry(region).or_insert_with(|| Dominators::new(module, region)))
    }

    fn is_reachable(&mut self, module: &Module, op: OpId) -> bool {
        module
            .parent_block(op)
            .is_none_or(|block| self.dominators_around(module, block).is_none_or(|tree| tree.is_reachable(block)))
    }
}

const OUT_OF_SCOPE: &str = "is defined in a region that does not enclose it";

/// The operation in the same region as `home` that is or holds `op`, and its block.
fn ancestor_beside(module: &Module, mut op: OpId, home: BlockId) -> Result<(OpId, BlockId), &'static str> {
    let mut has_crossed = false;
    loop {
        let block = module.parent_block(op).ok_or(OUT_OF_SCOPE)?;
        if module.block_region(block) == module.block_region(home) {
            return if has_crossed {
                Err("is defined outside the enclosing module or function")
            } else {
                Ok((op, block))
            };
        }
        op = module.block_owner(block).ok_or(OUT_OF_SCOPE)?;
        has_crossed |= module.def(op).is_some_and(|def| def.is_isolated);
    }
}

fn is_unordered(module: &Module, block: BlockId) -> bool {
    let is_alone = module.block_region(block).is_some_and(|region| module.blocks(region).len() == 1);
    is_alone && module.block_owner(block).and_then(|op| module.def(op)).is_none_or(|def| def.is_symbol_table)
}

fn successors(module: &Module, op: OpId) -> Result<(), &'static str> {
    for &target in module.successors(op) {
        let region = module.parent_block(op).and_then(|block| module.block_region(block));
        match region.filter(|_| module.block_region(target) == region) {
            None => return Err("it branches to a block of another region"),
            Some(region) if module.blocks(region)[0] == target => return Err("it branches to the entry block"),
            Some(_) => {}
        }
    }
    Ok(())
}

fn terminators(module: &Module, op: OpId, region: RegionId) -> Result<(), String> {
    let blocks = module.blocks(region);
    if blocks.len() == 1 && module.def(op).is_none_or(|def| def.has_no_terminator) {
        return Ok(());
    }
    let may_terminate = |last: OpId| module.def(last).is_none_or(|def| def.is_terminator);
    match blocks.iter().position(|&block| !module.last_op(block).is_some_and(may_terminate)) {
        Some(number) => Err(format!("block {number} does not end in a terminator")),
        None => Ok(()),
    }
}

fn own_checks(module: &Module, op: OpId) -> Result<(), String> {
    module.def(op).and_then(|def| def.verify).map_or(Ok(()), |verify| verify(module, op))
}

/// Checks the names in one symbol table, and the calls in it that no unknown operation, which may be a table, encloses.
fn symbols(module: &Module, table: OpId) -> Result<()> {
    let children =
        |op| module.regions(op).iter().flat_map(|&region| module.blocks(region)).flat_map(|&block| module.ops(block));
    let mut by_name = FxHashMap::default();
    for op in children(table) {
        if let Some(name) = module.str_attr(op, "sym_name")
            && by_name.insert(name, op).is_some()
        {
            return blame(module, op, Err(format!("the symbol `@{name}` is already defined")));
        }
    }
    let mut pending: Vec<_> = children(table).collect();
    while let Some(op) = pending.pop() {
        let Some(def) = module.def(op).filter(|def| !def.is_symbol_table) else { continue };
        pending.extend(children(op));
        if let Some(verify_call) = def.verify_call
            && let Some(AttrKind::Symbol(path)) = module.attr(op, "callee").map(|attr| &module[attr])
            && let [name] = path[..]
        {
            let callee = by_name.get(&module[name]).ok_or_else(|| format!("`@{}` is not defined", &module[name]));
            blame(module, op, callee.and_then(|&callee| verify_call(module, op, callee)))?;
        }
    }
    Ok(())
}

fn blame(module: &Module, op: OpId, outcome: Result<(), String>) -> Result<()> {
    outcome.map_err(|problem| Error::new(module.place_near(op), format!("invalid `{}`: {problem}", module.op_name(op))))
}
