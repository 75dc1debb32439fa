// Rules that make one pass of two, and store several tensors from it. Such a pass cannot be inlined any more.

pdl.pattern @join_maps : benefit(30) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %map = pdl.operation "tc.comprehension"(%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  %producer = pdl.apply_native_constraint "continued_map"(%map : !pdl.operation) : !pdl.operation
  pdl.rewrite %map with "join"(%producer : !pdl.operation)
}

pdl.pattern @merge_siblings : benefit(25) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  %sibling = pdl.apply_native_constraint "sibling"(%stage : !pdl.operation) : !pdl.operation
  pdl.rewrite %stage with "join"(%sibling : !pdl.operation)
}
