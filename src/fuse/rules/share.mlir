// A comprehension or a group joins one that it reads, when they can run inside the same outer loops.

pdl.pattern @share_outer_loops : benefit(10) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %consumer = pdl.operation (%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  %producer = pdl.apply_native_constraint "sharing_producer"(%consumer : !pdl.operation) : !pdl.operation
  pdl.rewrite %consumer with "group"(%producer : !pdl.operation)
}
