// Rules that turn an operation into a sequence of simpler ones, most often a loop.

// A running sum takes one addition for each point, where its formula takes one for each earlier point too.
pdl.pattern @running_fold_as_scan : benefit(20) {
  %types = pdl.types
  %inputs = pdl.operands
  %fold = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "is_running_fold"(%fold : !pdl.operation)
  pdl.rewrite %fold with "as_scan"
}

// A transposed convolution whose stride is 1 is a convolution with padding.
pdl.pattern @scatter_as_gather : benefit(17) {
  %types = pdl.types
  %inputs = pdl.operands
  %scatter = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "is_a_convolution"(%scatter : !pdl.operation)
  pdl.rewrite %scatter with "as_gather"
}

// Any transposed convolution is a matrix product, and then a sum of the patches that overlap at each element.
pdl.pattern @scatter_by_patches : benefit(15) {
  %types = pdl.types
  %inputs = pdl.operands
  %scatter = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "scatters_small_images"(%scatter : !pdl.operation)
  pdl.rewrite %scatter with "by_patches"
}

// If the patches would be too large, it is still no scatter for one tap.
pdl.pattern @scatter_by_taps : benefit(10) {
  %types = pdl.types
  %inputs = pdl.operands
  %scatter = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_overlapping_windows"(%scatter : !pdl.operation)
  pdl.rewrite %scatter with "by_taps"
}

// A built-in of each column, as in a norm whose channels come last, would be computed again in every row.
pdl.pattern @detach_shared_call : benefit(5) {
  %types = pdl.types
  %inputs = pdl.operands
  %map = pdl.operation "tc.comprehension"(%inputs : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "shares_a_call"(%map : !pdl.operation)
  pdl.rewrite %map with "detach_call"
}

// A search, or any loop that acts only where a test holds, tests a block of steps at once.
pdl.pattern @skip_idle_steps : benefit(5) {
  %types = pdl.types
  %carried = pdl.operands
  %loop = pdl.operation (%carried : !pdl.range<value>) -> (%types : !pdl.range<type>)
  pdl.apply_native_constraint "has_idle_steps"(%loop : !pdl.operation)
  pdl.rewrite %loop with "skip_idle_steps"
}
