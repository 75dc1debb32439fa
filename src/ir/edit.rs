//! Every way to change a module. Each takes time in proportion to what it touches, not to the module's size.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::module::{BlockData, OpData, RegionData, ValueData};
use super::{Attr, BlockId, Definition, Module, NamedAttr, OpId, OpState, RegionId, Type, Use, ValueId};

/// The gap in `order` between operations that are appended one after another.
const ORDER_STRIDE: u64 = 1 << 31;

impl Module {
    /// Creates a region with no block, in no operation.
    pub fn create_region(&mut self) -> RegionId {
        self.regions.push(RegionData::default())
    }

    /// Creates an empty block, in no region.
    pub fn create_block(&mut self) -> BlockId {
        self.blocks.push(BlockData::default())
    }

    /// Creates a region with one block, which has arguments of these types.
    pub fn create_body(&mut self, arguments: impl IntoIterator<Item = Type>) -> (RegionId, BlockId) {
        let (region, block) = (self.create_region(), self.create_block());
        self.append_block(region, block);
        for ty in arguments {
            self.add_argument(block, ty);
        }
        (region, block)
    }

    /// Puts a block that is in no region at the end of one.
    pub fn append_block(&mut self, region: RegionId, block: BlockId) {
        self.regions[region].blocks.push(block);
        self.blocks[block].region = region.into();
    }

    /// Gives a block one more argument.
    pub fn add_argument(&mut self, block: BlockId, ty: Type) -> ValueId {
        let value = self.create_value(ty, Definition::Argument(block, self.arguments(block).len() as u32));
        self.blocks[block].arguments.push(value);
        value
    }

    pub(super) fn create_value(&mut self, ty: Type, definition: Definition) -> ValueId {
        self.values.push(ValueData { ty, definition, uses: SmallVec::new(), location: None.into() })
    }

    /// Creates an operation, in no block.
    pub fn create(&mut self, state: OpState) -> OpId {
        let op = self.ops.next_key();
        let results =
            (0..).zip(state.results).map(|(i, ty)| self.create_value(ty, Definition::Result(op, i))).collect();
        for &region in &state.regions {
            self.regions[region].op = op.into();
        }
        let use_slots =
            (0..).zip(&state.operands).map(|(index, &value)| self.add_use(value, Use { op, index })).collect();
        self.ops.push(OpData {
            name: state.name,
            operands: state.operands,
            use_slots,
            results,
            regions: state.regions,
            successors: state.successors.into(),
            properties: state.properties.into(),
            attributes: None.into(),
            location: state.location.into(),
            place: state.place,
            block: None.into(),
            previous: None.into(),
            next: None.into(),
            order: 0,
            is_erased: false,
        });
        self.add_attrs(op, state.attributes);
        self.add_default_property(op);
        op
    }

    /// Creates an operation at the end of a block.
    pub fn append(&mut self, block: BlockId, state: OpState) -> OpId {
        let op = self.create(state);
        self.move_to_end(op, block);
        op
    }

    /// Creates an operation just before another.
    pub fn insert_before(&mut self, anchor: OpId, state: OpState) -> OpId {
        let op = self.create(state);
        self.move_before(op, anchor);
        op
    }

    /// Moves an operation, from wherever it is, to the end of a block.
    pub fn move_to_end(&mut self, op: OpId, block: BlockId) {
        self.detach(op);
        self.link(op, block, self.last_op(block), None);
    }

    /// Moves an operation, from wherever it is, to just before another, which must be in a block.
    pub fn move_before(&mut self, op: OpId, anchor: OpId) {
        self.detach(op);
        let block = self.parent_block(anchor).expect("the anchor is in a block");
        self.link(op, block, self.previous_op(anchor), Some(anchor));
    }

    /// Moves an operation, from wherever it is, to just after another, which must be in a block.
    pub fn move_after(&mut self, op: OpId, anchor: OpId) {
        self.detach(op);
        let block = self.parent_block(anchor).expect("the anchor is in a block");
        self.link(op, block, Some(anchor), self.next_op(anchor));
    }

    /// Takes an operation out of its block. It keeps its operands and its uses.
    pub fn detach(&mut self, op: OpId) {
        let data = &mut self.ops[op];
        let Some(block) = data.block.take() else { return };
        let (previous, next) = (data.previous.take(), data.next.take());
        self.join(block, previous, next);
        // The block may have lost its terminator.
        if let (None, Some(owner)) = (next, self.block_owner(block)) {
            self.touch(owner);
        }
    }

    fn link(&mut self, op: OpId, block: BlockId, previous: Option<OpId>, next: Option<OpId>) {
        self.ops[op].block = block.into();
        self.join(block, previous, Some(op));
        self.join(block, Some(op), next);
        self.assign_order(op);
        self.touch(op);
    }

    /// Makes two operations neighbours; `None` is an end of the block.
    fn join(&mut self, block: BlockId, left: Option<OpId>, right: Option<OpId>) {
        *left.map_or(&mut self.blocks[block].first, |op| &mut self.ops[op].next) = right.into();
        *right.map_or(&mut self.blocks[block].last, |op| &mut self.ops[op].previous) = left.into();
    }

    /// Numbers a newly linked operation. Where there is no gap, the shortest run of `n` operations that spans more than
    /// `n * n` numbers is spread out (Dietz and Sleator's order maintenance), which takes amortised logarithmic time.
    fn assign_order(&mut self, op: OpId) {
        let low = self.previous_op(op).map_or(0, |previous| self.ops[previous].order);
        let (mut count, mut end) = (1, self.next_op(op));
        while let Some(crowded) = end.filter(|&end| self.ops[end].order - low <= count * count) {
            (count, end) = (count + 1, self.next_op(crowded));
        }
        let step = end.map_or(ORDER_STRIDE, |end| (self.ops[end].order - low) / (count + 1));
        let mut current = op;
        for rank in 1..=count {
            self.ops[current].order = low + rank * step;
            current = self.next_op(current).unwrap_or(current);
        }
    }

    /// Erases an operation and all that is inside it. Any use of its results that remains fails verification.
    pub fn erase(&mut self, op: OpId) {
        self.detach(op);
        for inner in self.walk(op) {
            self.set_operands(inner, []);
            self.ops[inner].is_erased = true;
        }
    }

    /// Makes the users of an operation's results use `values`, one for each, and erases it.
    pub fn replace(&mut self, op: OpId, values: &[ValueId]) {
        for (old, &new) in self.ops[op].results.clone().into_iter().zip(values) {
            self.replace_uses(old, new);
        }
        self.erase(op);
    }

    /// Makes every user of `old` use `new`.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        while let Some(&Use { op, index }) = self.uses(old).last().filter(|_| old != new) {
            self.set_operand(op, index as usize, new);
        }
    }

    /// Changes one operand.
    pub fn set_operand(&mut self, op: OpId, index: usize, value: ValueId) {
        self.remove_use(op, index);
        self.ops[op].operands[index] = value;
        self.ops[op].use_slots[index] = self.add_use(value, Use { op, index: index as u32 });
        self.touch(op);
    }

    /// Changes all operands.
    pub fn set_operands(&mut self, op: OpId, values: impl IntoIterator<Item = ValueId>) {
        for index in 0..self.operands(op).len() {
            self.remove_use(op, index);
        }
        let operands: SmallVec<_> = values.into_iter().collect();
        self.ops[op].use_slots = (0..).zip(&operands).map(|(index, &v)| self.add_use(v, Use { op, index })).collect();
        self.ops[op].operands = operands;
        self.touch(op);
    }

    fn add_use(&mut self, value: ValueId, new: Use) -> u32 {
        let uses = &mut self.values[value].uses;
        uses.push(new);
        uses.len() as u32 - 1
    }

    fn remove_use(&mut self, op: OpId, index: usize) {
        let (value, slot) = (self.ops[op].operands[index], self.ops[op].use_slots[index]);
        let uses = &mut self.values[value].uses;
        uses.swap_remove(slot as usize);
        if let Some(moved) = uses.get(slot as usize) {
            self.ops[moved.op].use_slots[moved.index as usize] = slot;
        }
        // Rules often ask whether a value has no use, or one.
        if let [only] = *self.uses(value) {
            self.touch(only.op);
        }
        if let Some(producer) = self.defining_op(value) {
            self.touch(producer);
        }
    }

    /// Sets an attribute, or a property if the operation's definition lists the key.
    pub fn set_attr(&mut self, op: OpId, key: &str, value: Attr) {
        let key = self.name(key);
        self.add_attrs(op, vec![(key, value)]);
        self.touch(op);
    }

    fn add_attrs(&mut self, op: OpId, mut attributes: Vec<NamedAttr>) {
        if attributes.is_empty() {
            return;
        }
        let keys = self.def(op).map_or(&[][..], |def| def.properties);
        let mut properties: Vec<_> = attributes.extract_if(.., |entry| keys.contains(&&self[entry.0])).collect();
        if !properties.is_empty() {
            properties.extend(self.properties(op));
            self.ops[op].properties = self.dictionary_attr(properties).into();
        }
        attributes.extend(self.attributes(op));
        self.ops[op].attributes = (!attributes.is_empty()).then(|| self.dictionary_attr(attributes)).into();
    }

    fn add_default_property(&mut self, op: OpId) {
        let Some((key, text)) = self.def(op).and_then(|def| def.default_property) else { return };
        // Properties that are no dictionary are left for the verifier to refuse.
        let is_sound = self.properties_attr(op).is_none_or(|attr| self.as_dictionary(attr).is_some());
        if is_sound && self.attr(op, key).is_none() {
            let entry = (self.name(key), self.dialect_attr(text));
            self.add_attrs(op, vec![entry]);
        }
    }

    /// Copies an operation and all that is inside it; the copy is in no block.
    ///
    /// Operands that `map` has are replaced, and each value that is copied is added to it.
    pub fn copy(&mut self, op: OpId, map: &mut FxHashMap<ValueId, ValueId>) -> OpId {
        let mut blocks = FxHashMap::default();
        let first = self.ops.next_key();
        for original in self.walk(op) {
            let data = self.ops[original].clone();
            let mut state = OpState::new(data.name).operands(data.operands).results(self.types_of(&data.results));
            state.regions = data.regions.iter().map(|&region| self.copy_blocks(region, &mut blocks, map)).collect();
            state.successors = data.successors.iter().map(|block| *blocks.get(block).unwrap_or(block)).collect();
            (state.properties, state.location) = (data.properties.expand(), data.location.expand());
            let copy = self.create(state.at(data.place));
            self.ops[copy].attributes = data.attributes;
            map.extend(data.results.into_iter().zip(self.results(copy).iter().copied()));
            if let Some(&block) = data.block.expand().and_then(|block| blocks.get(&block)) {
                self.move_to_end(copy, block);
            }
        }
        // Operands come last, as a use may precede its definition.
        for copy in (first.index()..self.ops.len()).map(OpId::new) {
            for index in 0..self.operands(copy).len() {
                if let Some(&value) = map.get(&self.operands(copy)[index]) {
                    self.set_operand(copy, index, value);
                }
            }
        }
        first
    }

    /// Copies a region's blocks and their arguments, but not their operations.
    fn copy_blocks(
        &mut self,
        region: RegionId,
        blocks: &mut FxHashMap<BlockId, BlockId>,
        values: &mut FxHashMap<ValueId, ValueId>,
    ) -> RegionId {
        let new_region = self.create_region();
        for block in self.regions[region].blocks.clone() {
            let new_block = self.create_block();
            self.append_block(new_region, new_block);
            blocks.insert(block, new_block);
            for argument in self.blocks[block].arguments.clone() {
                values.insert(argument, self.add_argument(new_block, self.type_of(argument)));
            }
        }
        new_region
    }

    /// Runs `edit`, and also gives the operations that it inserted, moved or changed, or whose results lost a use.
    pub fn watch<T>(&mut self, edit: impl FnOnce(&mut Module) -> T) -> (T, Vec<OpId>) {
        let outer = self.touched.replace(Vec::new());
        let result = edit(self);
        let touched = std::mem::replace(&mut self.touched, outer).unwrap_or_default();
        touched.iter().for_each(|&op| self.touch(op));
        (result, touched)
    }

    fn touch(&mut self, op: OpId) {
        if let Some(touched) = &mut self.touched {
            touched.push(op);
        }
    }
}
