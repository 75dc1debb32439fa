!cell = f16
module @"all of it" attributes {x.flag} {
  %0:4 = "x.scalars"() : () -> (i7, si16, ui128, index)
  %1:4 = "x.others"(%0#3, %2) : (index, bf16) -> (none, complex<f64>, tuple<i1, tuple<>>, (f8E5M2) -> (() -> ()))
  %2 = "x.late"() <{}> : () -> bf16 loc("kernel.tc":3:14)
  %3:3 = "x.tensors"() : () -> (tensor<0x?xf32, "rows">, tensor<*xi1>, vector<[8]x2xf64>)
  %4:3 = "x.memrefs"() : () -> (memref<*xi8, 2>, memref<3xi8, strided<[-2], offset: ?>>, memref<3xi8, affine_map<(d0) -> (d0 * 2)>, "near">)
  %5:2 = "x.opaque"() {body = #x.pair<(1) -> [2], ">"> : i8, raw = #x<"a b">} : () -> (!x.plain, !x.row<!cell>)
  "x.integers"() {big = -340282366920938463463374607431768211456 : i200, low = -128 : i8, top = 255 : ui8, yes = true} : () -> ()
  "x.floats"() {half = 3.332520e-01 : f16, nan = 0x7FC00001 : f32, rare = 0x11 : f8E4M3FN, third = 3.333333333333333e-01 : f64} : () -> ()
  "x.names"() <{"a key" = "\22\\\0A\FF", nested = {flag, list = [1, 2 : i8, unit, f32]}, path = @a::@"b c"}> : () -> ()
  "x.dense"() {a = array<i16: -1, 2>, b = array<f32>, c = dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>, d = dense<> : tensor<0xf32>} : () -> ()
  "x.more"() {a = dense<(1, 2)> : tensor<3xcomplex<i8>>, b = dense<"0x01AB"> : vector<2xi8>, c = dense<["p", "q"]> : tensor<2x!x.text>} : () -> ()
  "x.rest"() {a = sparse<[[1, 1]], [true]> : tensor<2x2xi1>, b = dense_resource<blob> : tensor<1xi8>, c = distinct[0]<unit>} : () -> ()
  "x.affine"() {map = affine_map<(d0, d1)[s0] -> (d0 - (d1 + 1), -d1 mod 3, (d0 + s0) ceildiv 2)>, set = affine_set<(d0)[s0] : (d0 <= s0, d0 floordiv 2 == 1)>} : () -> ()
  "x.regions"() ({
  ^bb0(%arg0: i1 loc("flag"(unknown))):
    "x.branch"(%arg0)[^bb2, ^bb1] : (i1) -> ()
  ^bb1:
    "x.jump"()[^bb2] : () -> () loc(callsite("f" at fused<1 : i8>["a":1:2 to 3:4, "g"]))
  ^bb2:
    "x.end"(%2) : (bf16) -> ()
  }, {
  }, {
  ^bb0:
  }) : () -> ()
}
{-# dialect_resources: {builtin: {blob: "0x0100000007"}} #-}
