module {
  func.func private @outside(i32 {x.in}, f32) -> (i32 {x.out}, f32) attributes {x.cold}
  func.func @inside(%arg0: i32, %arg1: f32 {x.in}, %arg2: vector<2xf32>) -> i32 {
    %0 = arith.constant 1.500000e+00 : f32
    %1 = arith.addi %arg0, %arg0 overflow<nsw, nuw> {x.note} : i32
    %2 = arith.divsi %1, %arg0 exact : i32
    %3 = arith.floordivsi %2, %arg0 : i32
    %4 = arith.mulf %0, %arg1 fastmath<nnan,contract> : f32
    %5 = arith.cmpf olt, %arg2, %arg2 fastmath<fast> : vector<2xf32>
    %6 = arith.cmpi uge, %2, %3 : i32
    %7 = arith.select %5, %arg2, %arg2 : vector<2xi1>, vector<2xf32>
    %8 = arith.select %6, %0, %4 : f32
    %9 = arith.truncf %8 toward_zero : f32 to f16
    %10 = arith.extf %9 fastmath<none> : f16 to f64
    %11 = arith.trunci %3 overflow<nuw> : i32 to i8
    %12 = arith.index_cast %11 : i8 to index
    %13 = arith.fptosi %10 : f64 to i32
    %14 = math.fma %0, %4, %8 : f32
    %15 = math.isnan %14 : f32
    %16 = math.absi %13 : i32
    %17:2 = call @outside(%16, %14) : (i32, f32) -> (i32, f32)
    %18 = builtin.unrealized_conversion_cast %17#1, %12 : f32, index to i32
    return %18 : i32
  }
}
