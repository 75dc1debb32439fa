module {
  pdl.pattern @everything : benefit(3) {
    %0 = type : f32
    %1 = types : [i32, i1]
    %2 = attribute = 1 : i8
    %3 = attribute : %0
    %4 = operand : %0
    %5 = operands : %1
    %6 = operation "x.op"(%4, %5 : !pdl.value, !pdl.range<value>) {"a" = %2, "b" = %3} -> (%0 : !pdl.type)
    %7 = result 0 of %6
    %8 = results of %6
    %9 = results 0 of %6 -> !pdl.value
    %10 = apply_native_constraint "measure"(%7, %8 : !pdl.value, !pdl.range<value>) : !pdl.attribute
    apply_native_constraint "is_small"(%10 : !pdl.attribute) {isNegated = true}
    rewrite %6 {
      %11 = apply_native_rewrite "make"(%9 : !pdl.value) : !pdl.operation
      %12 = range : !pdl.range<type>
      %13 = range %4, %5 : !pdl.value, !pdl.range<value>
      %14 = operation "x.new"(%13 : !pdl.range<value>) -> (%12 : !pdl.range<type>)
      replace %6 with (%4 : !pdl.value)
      replace %11 with %14
      erase %14
    }
  }
  pdl.pattern : benefit(0) {
    %15 = operation
    rewrite %15 with "native"(%15 : !pdl.operation)
  }
}
