//! A pattern as plain data that belongs to no module, and how it is read from the `pdl` dialect.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::entity::Selection;
use super::native::Signature;
use super::{Error, Kind};
use crate::base::Place;
use crate::ir::{self, Context, Module, OpId, ValueId};

/// Paths through a pattern are followed by recursion, so their length is bounded.
const MAX_MATCHED_OPERATIONS: usize = 100;

/// A value of a pattern.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Handle(u32);
entity_impl!(Handle, "handle");

/// A type, a list of types or an attribute, as text: that means the same in every module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Constant {
    pub kind: Kind,
    pub text: String,
}

/// What the operation that defines a handle says about it.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// Anything of its kind, perhaps of a certain type.
    Any(Option<Handle>),
    Constant(Constant),
    Operation(Operation),
    Results(Handle, Selection),
    /// The concatenation of these.
    Range(Vec<Handle>),
    /// A result of a native function.
    Returned,
}

#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub name: Option<String>,
    pub operands: Vec<Handle>,
    pub attributes: Vec<(String, Handle)>,
    pub types: Vec<Handle>,
}

/// A call of a native function.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Vec<Handle>,
    pub results: Vec<Handle>,
    pub is_negated: bool,
}

/// One operation of a pattern.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Define(Handle),
    Call(Call),
    /// With the results of an operation, or with values.
    Replace(Handle, Vec<Handle>),
    Erase(Handle),
}

/// One `pdl.pattern`. It can be merged with any others into a [`Matcher`](super::Matcher).
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Its symbol, or `FILE:LINE` if it has none.
    pub name: Arc<str>,
    /// Of the patterns that match an operation, the one with the highest benefit is applied.
    pub benefit: u16,
    /// Whether the IR is verified after each of its rewrites. This starts as true.
    pub is_checked: bool,
    file: Arc<str>,
    place: Place,
    pub(super) handles: PrimaryMap<Handle, (Kind, Shape)>,
    pub(super) root: Handle,
    pub(super) matching: Vec<Step>,
    pub(super) rewriting: Vec<Step>,
}

impl Pattern {
    /// Reads every pattern in a text. `file` is the name by which errors call that text.
    pub fn parse_all(context: &Context, file: &str, text: &str) -> Result<Vec<Pattern>, Error> {
        let file = Arc::<str>::from(file);
        let locate = |error: ir::Error| Error { message: error.message, file: file.clone(), place: error.place };
        let module = ir::parse(context, text).map_err(locate)?;
        let mut reader = Reader { module: &module, handle_of: SecondaryMap::new(), handles: PrimaryMap::new() };
        let patterns = module.walk(module.root()).into_iter().filter(|&op| module.op_name(op) == "pdl.pattern");
        patterns.map(|op| reader.pattern(op, &file)).collect()
    }

    /// This pattern without verification after its rewrites, for a rule that is known to be right.
    pub fn trusted(self) -> Pattern {
        Pattern { is_checked: false, ..self }
    }

    /// An error that goes on from "rule `name` ".
    pub(super) fn error(&self, problem: impl std::fmt::Display) -> Error {
        self.error_here(format!("rule `{}` {problem}", self.name))
    }

    pub(super) fn error_here(&self, message: String) -> Error {
        Error { message, file: self.file.clone(), place: self.place }
    }

    pub(super) fn kind(&self, handle: Handle) -> Kind {
        self.handles[handle].0
    }

    pub(super) fn shape(&self, handle: Handle) -> &Shape {
        &self.handles[handle].1
    }

    pub(super) fn signature(&self, call: &Call) -> Signature {
        let kinds = |handles: &[Handle]| handles.iter().map(|&handle| self.kind(handle)).collect();
        Signature { takes: kinds(&call.arguments), gives: kinds(&call.results) }
    }

    /// The operations that it matches.
    pub(super) fn operations(&self) -> impl Iterator<Item = (Handle, &Operation)> {
        self.matching.iter().filter_map(|step| match *step {
            Step::Define(handle) if let Shape::Operation(operation) = self.shape(handle) => Some((handle, operation)),
            _ => None,
        })
    }

    /// The handles that a step of the rewrite reads.
    pub(super) fn inputs(&self, step: &Step) -> Vec<Handle> {
        match step {
            Step::Define(handle) => match self.shape(*handle) {
                Shape::Operation(Operation { operands, attributes, types, .. }) => {
                    operands.iter().chain(attributes.iter().map(|(_, handle)| handle)).chain(types).copied().collect()
                }
                Shape::Results(op, _) => vec![*op],
                Shape::Range(parts) => parts.clone(),
                Shape::Any(_) | Shape::Constant(_) | Shape::Returned => Vec::new(),
            },
            Step::Call(call) => call.arguments.clone(),
            Step::Replace(old, new) => [&[*old], &new[..]].concat(),
            Step::Erase(op) => vec![*op],
        }
    }

    /// The first matched operation whose results no other one takes.
    fn default_root(&self) -> Option<Handle> {
        let is_taken = |op: Handle| {
            let mut operands = self.operations().flat_map(|(_, user)| &user.operands);
            operands.any(|&operand| matches!(self.shape(operand), Shape::Results(producer, _) if *producer == op))
        };
        self.operations().map(|(handle, _)| handle).find(|&op| !is_taken(op))
    }
}

/// Reads patterns that have been verified.
struct Reader<'a> {
    module: &'a Module,
    handle_of: SecondaryMap<ValueId, Handle>,
    handles: PrimaryMap<Handle, (Kind, Shape)>,
}

impl Reader<'_> {
    fn pattern(&mut self, op: OpId, file: &Arc<str>) -> Result<Pattern, Error> {
        let (module, place) = (self.module, self.module.place(op));
        let rewrite = module.entry_block(op, 0).and_then(|body| module.last_op(body)).expect("it ends in a rewrite");
        let matching = self.steps(op);
        let mut rewriting = self.steps(rewrite);
        if module.attr(rewrite, "name").is_some() {
            rewriting.push(Step::Call(self.call(rewrite)));
        }
        let mut pattern = Pattern {
            name: module.str_attr(op, "sym_name").map_or_else(|| format!("{file}:{}", place.line).into(), Arc::from),
            benefit: self.number(op, "benefit").unwrap_or(0) as u16,
            is_checked: true,
            file: file.clone(),
            place,
            handles: std::mem::take(&mut self.handles),
            root: Handle::default(),
            matching,
            rewriting,
        };
        if pattern.operations().count() > MAX_MATCHED_OPERATIONS {
            return Err(pattern.error(format!("matches more than {MAX_MATCHED_OPERATIONS} operations")));
        }
        let root = self.group(rewrite, 0).pop().or_else(|| pattern.default_root());
        let root = root.filter(|&root| matches!(pattern.shape(root), Shape::Operation(_)));
        pattern.root = root.ok_or_else(|| pattern.error("needs a `pdl.operation` as its root"))?;
        Ok(pattern)
    }

    fn steps(&mut self, parent: OpId) -> Vec<Step> {
        let module = self.module;
        let ops = module.entry_block(parent, 0).into_iter().flat_map(|body| module.ops(body));
        ops.filter(|&op| module.op_name(op) != "pdl.rewrite").map(|op| self.step(op)).collect()
    }

    fn step(&mut self, op: OpId) -> Step {
        let module = self.module;
        let operands = self.handles_of(module.operands(op));
        let shape = match module.op_name(op) {
            "pdl.apply_native_constraint" | "pdl.apply_native_rewrite" => return Step::Call(self.call(op)),
            "pdl.replace" => return Step::Replace(operands[0], operands[1..].into()),
            "pdl.erase" => return Step::Erase(operands[0]),
            "pdl.operation" => Shape::Operation(self.operation(op)),
            "pdl.range" => Shape::Range(operands),
            "pdl.result" => Shape::Results(operands[0], Selection::One(self.number(op, "index").unwrap_or(0))),
            "pdl.results" => {
                let is_range = self.kind(module.results(op)[0]).is_range();
                let group = self.number(op, "index").map(|index| Selection::Group { index, is_range });
                Shape::Results(operands[0], group.unwrap_or(Selection::All))
            }
            // What is left has at most one property, its constant, and at most one operand, its type.
            _ => match module.def(op).and_then(|def| module.attr(op, def.properties.first()?)) {
                Some(value) => Shape::Constant(Constant {
                    kind: self.kind(module.results(op)[0]),
                    text: ir::attr_to_string(module, value),
                }),
                None => Shape::Any(operands.first().copied()),
            },
        };
        Step::Define(self.define(module.results(op)[0], shape))
    }

    fn operation(&self, op: OpId) -> Operation {
        let module = self.module;
        let keys = module.attr(op, "attributeValueNames").and_then(|keys| module.as_array(keys)).unwrap_or_default();
        let keys = keys.iter().filter_map(|&key| module.as_str(key)).map(String::from);
        Operation {
            name: module.str_attr(op, "opName").map(String::from),
            operands: self.group(op, 0),
            attributes: keys.zip(self.group(op, 1)).collect(),
            types: self.group(op, 2),
        }
    }

    fn call(&mut self, op: OpId) -> Call {
        let module = self.module;
        Call {
            name: module.str_attr(op, "name").unwrap_or_default().into(),
            arguments: self.handles_of(module.operands(op)),
            results: module.results(op).iter().map(|&result| self.define(result, Shape::Returned)).collect(),
            is_negated: self.number(op, "isNegated") == Some(1),
        }
    }

    fn define(&mut self, value: ValueId, shape: Shape) -> Handle {
        self.handle_of[value] = self.handles.push((self.kind(value), shape));
        self.handle_of[value]
    }

    fn kind(&self, value: ValueId) -> Kind {
        Kind::of(self.module, value).expect("every value of a pattern has a PDL type")
    }

    fn number(&self, op: OpId, key: &str) -> Option<u32> {
        self.module.as_integer(self.module.attr(op, key)?)?.try_into().ok()
    }

    fn group(&self, op: OpId, group: usize) -> Vec<Handle> {
        self.handles_of(self.module.operand_group(op, group).unwrap_or_default())
    }

    fn handles_of(&self, values: &[ValueId]) -> Vec<Handle> {
        values.iter().map(|&value| self.handle_of[value]).collect()
    }
}
