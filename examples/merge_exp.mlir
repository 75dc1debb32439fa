// exp(a) * exp(b) becomes exp(a + b). That rounds and overflows differently, so tcomp does not do it unasked.
pdl.pattern @merge_exp : benefit(1) {
  %a = pdl.operand
  %b = pdl.operand
  %type = pdl.type
  %exp_a = pdl.operation "math.exp"(%a : !pdl.value) -> (%type : !pdl.type)
  %exp_b = pdl.operation "math.exp"(%b : !pdl.value) -> (%type : !pdl.type)
  %left = pdl.result 0 of %exp_a
  %right = pdl.result 0 of %exp_b
  %product = pdl.operation "arith.mulf"(%left, %right : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %product {
    %add = pdl.operation "arith.addf"(%a, %b : !pdl.value, !pdl.value)
    %sum = pdl.result 0 of %add
    %exp = pdl.operation "math.exp"(%sum : !pdl.value)
    pdl.replace %product with %exp
  }
}
