// A loop whose steps do not mix the elements along some axis can run inside a loop over that axis.

pdl.pattern @hoist_independent_axes : benefit(5) {
  %types = pdl.types
  %carried = pdl.operands
  %loop = pdl.operation "tc.for"(%carried : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_independent_axes"(%loop : !pdl.operation)
  pdl.rewrite %loop with "group_loop"
}
