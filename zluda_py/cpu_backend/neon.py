"""What NEON has in place of AVX2's intrinsics. A pair of its registers stands for one of AVX2's."""

_FIRST, _SECOND = (", ".join(f"i32 {lane}" for lane in range(start, start + 4)) for start in (0, 4))
_EVEN, _ODD = (", ".join(f"i32 {lane}" for lane in range(start, 16, 2)) for start in (0, 1))

PERMUTE = "neon.permute"
HALF_PRODUCT = "neon.half_product"

DEFINITIONS = {
    PERMUTE: f"""
declare <16 x i8> @llvm.aarch64.neon.tbl2.v16i8(<16 x i8>, <16 x i8>, <16 x i8>)
define internal <4 x i32> @neon.look_up(<8 x i32> %source, <4 x i32> %indices) alwaysinline {{
  %first = shufflevector <8 x i32> %source, <8 x i32> poison, <4 x i32> <{_FIRST}>
  %second = shufflevector <8 x i32> %source, <8 x i32> poison, <4 x i32> <{_SECOND}>
  %low = bitcast <4 x i32> %first to <16 x i8>
  %high = bitcast <4 x i32> %second to <16 x i8>
  %wrapped = and <4 x i32> %indices, splat (i32 7)
  %starts = mul <4 x i32> %wrapped, splat (i32 u0x04040404)
  %places = or <4 x i32> %starts, splat (i32 u0x03020100)
  %bytes = bitcast <4 x i32> %places to <16 x i8>
  %picked = call <16 x i8> @llvm.aarch64.neon.tbl2.v16i8(<16 x i8> %low, <16 x i8> %high, <16 x i8> %bytes)
  %words = bitcast <16 x i8> %picked to <4 x i32>
  ret <4 x i32> %words
}}
define internal <8 x i32> @{PERMUTE}(<8 x i32> %source, <8 x i32> %indices) alwaysinline {{
  %first = shufflevector <8 x i32> %indices, <8 x i32> poison, <4 x i32> <{_FIRST}>
  %second = shufflevector <8 x i32> %indices, <8 x i32> poison, <4 x i32> <{_SECOND}>
  %low = call <4 x i32> @neon.look_up(<8 x i32> %source, <4 x i32> %first)
  %high = call <4 x i32> @neon.look_up(<8 x i32> %source, <4 x i32> %second)
  %both = shufflevector <4 x i32> %low, <4 x i32> %high, <8 x i32> <{_FIRST}, {_SECOND}>
  ret <8 x i32> %both
}}""",
    HALF_PRODUCT: f"""
define internal <8 x i32> @{HALF_PRODUCT}(<16 x i16> %a, <16 x i16> %b) alwaysinline {{
  %wide_a = sext <16 x i16> %a to <16 x i32>
  %wide_b = sext <16 x i16> %b to <16 x i32>
  %products = mul <16 x i32> %wide_a, %wide_b
  %even = shufflevector <16 x i32> %products, <16 x i32> poison, <8 x i32> <{_EVEN}>
  %odd = shufflevector <16 x i32> %products, <16 x i32> poison, <8 x i32> <{_ODD}>
  %sums = add <8 x i32> %even, %odd
  ret <8 x i32> %sums
}}""",
}
