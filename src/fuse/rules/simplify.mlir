// Rules that make one comprehension simpler.

pdl.pattern @drop_unused : benefit(90) {
  %types = pdl.types
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_unused_output"(%stage : !pdl.operation)
  pdl.rewrite %stage with "drop_unused_outputs"
}

// Later rules know an index when it is a whole subscript, and compare the ranges of different statements.
pdl.pattern @unshift_range : benefit(88) {
  %types = pdl.types
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_shifted_range"(%stage : !pdl.operation)
  pdl.rewrite %stage with "start_at_zero"
}

// A base that is overwritten whole, or that is all zeros.
pdl.pattern @drop_base : benefit(85) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_needless_base"(%stage : !pdl.operation)
  pdl.rewrite %stage with "drop_needless_bases"
}

pdl.pattern @fold_constant_tensor : benefit(80) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "reads_constant_tensor"(%stage : !pdl.operation)
  pdl.rewrite %stage with "fold_constant_reads"
}

pdl.pattern @unroll_short_reduction : benefit(70) {
  %types = pdl.types
  %inputs = pdl.operands
  %stage = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_few_terms"(%stage : !pdl.operation)
  pdl.apply_native_constraint "is_matrix_product"(%stage : !pdl.operation) {isNegated = true}
  pdl.rewrite %stage with "unroll"
}

// A map that reads a reduction at its own point is applied before the reduction is stored. That comes before inlining
// the map into what reads it, which would compute it later and leave the reduction's tensor behind.
pdl.pattern @epilogue_into_reduction : benefit(60) {
  %inputs = pdl.operands
  %types = pdl.types
  %reduction = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  %before = pdl.operands
  %tensors = pdl.results of %reduction
  %after = pdl.operands
  %result_types = pdl.types
  %map = pdl.operation "tc.comprehension"(%before, %tensors, %after : !pdl.range<value>, !pdl.range<value>, !pdl.range<value>)
    -> (%result_types : !pdl.range<type>)
  pdl.apply_native_constraint "reduces"(%map : !pdl.operation) {isNegated = true}
  pdl.apply_native_constraint "reduces"(%reduction : !pdl.operation)
  pdl.apply_native_constraint "can_continue"(%map, %reduction : !pdl.operation, !pdl.operation)
  pdl.rewrite %map with "join"(%reduction : !pdl.operation)
}

pdl.pattern @separate_window : benefit(75) {
  %types = pdl.types
  %input = pdl.operand
  %inputs = pdl.operands
  %window = pdl.operation "tc.comprehension"(%input, %inputs : !pdl.value, !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "is_separable"(%window : !pdl.operation)
  pdl.rewrite %window with "separate"
}
