// Conversions between formats.
#include "instructions/floats.h"
#include "instructions/integers.h"
#include "instructions/vector.h"

// Toward zero and saturating; NaN becomes zero.
static inline int64_t truncated(double x, double low, double high) {
    return isnan(x) ? 0 : x < low ? low : x > high ? high : x;
}

static inline uint32_t pair(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }

static inline int32_t to_i32(double x) { return truncated(x, INT32_MIN, INT32_MAX); }
static inline uint32_t to_u32(double x) { return truncated(x, 0, UINT32_MAX); }
static inline int32_t to_i16(double x) { return truncated(x, INT16_MIN, INT16_MAX); }
static inline uint32_t to_u16(double x) { return truncated(x, 0, UINT16_MAX); }
static inline int32_t to_snorm16(double x) { return truncated(rint(x * INT16_MAX), -INT16_MAX, INT16_MAX); }
static inline uint32_t to_unorm16(double x) { return to_u16(rint(x * UINT16_MAX)); }

static inline uint32_t half_toward_zero(float x, uint32_t mode) {
    uint32_t bits = _cvtss_sh(x, _MM_FROUND_TO_ZERO);
    return mode & MODE_KEEPS_F64_OUTPUT_DENORMALS ? bits : flush16(bits);
}

VALU1(v_cvt_f16_f32, f16, f32, a)
VALU1(v_cvt_f32_f16, f32, f16, isnan(a) ? quiet32(a) : a)
VALU1(v_cvt_f32_f64, f32, f64, a)
VALU1(v_cvt_f64_f32, f64, f32, a)

VALU1(v_cvt_f16_i16, f16, i16, a)
VALU1(v_cvt_f16_u16, f16, u16, a)
VALU1(v_cvt_f32_i32, f32, i32, a)
VALU1(v_cvt_f32_u32, f32, u32, a)
VALU1(v_cvt_f64_i32, f64, i32, a)
VALU1(v_cvt_f64_u32, f64, u32, a)
VALU1(v_cvt_f32_ubyte0, f32, u32, a & 0xff)
VALU1(v_cvt_f32_ubyte1, f32, u32, a >> 8 & 0xff)
VALU1(v_cvt_f32_ubyte2, f32, u32, a >> 16 & 0xff)
VALU1(v_cvt_f32_ubyte3, f32, u32, a >> 24)
VALU1(v_cvt_off_f32_i4, f32, u32, sign_extended(a, 4) / 16.0f)

VALU1(v_cvt_i16_f16, i16, f16, to_i16(a))
VALU1(v_cvt_u16_f16, u16, f16, to_u16(a))
VALU1(v_cvt_i32_f32, i32, f32, to_i32(a))
VALU1(v_cvt_u32_f32, u32, f32, to_u32(a))
VALU1(v_cvt_i32_f64, i32, f64, to_i32(a))
VALU1(v_cvt_u32_f64, u32, f64, to_u32(a))
VALU1(v_cvt_floor_i32_f32, i32, f32, to_i32(floorf(a)))
VALU1(v_cvt_nearest_i32_f32, i32, f32, to_i32(floorf(a + 0.5f)))
VALU1(v_cvt_norm_i16_f16, i16, f16, to_snorm16(a))
VALU1(v_cvt_norm_u16_f16, u16, f16, to_unorm16(a))
VALU1(v_cvt_i32_i16, i32, i16, a)
VALU1(v_cvt_u32_u16, u32, u16, a)

VALU2(v_pack_b32_f16, u32, raw16, raw16,
      inputs->mode &MODE_KEEPS_F64_INPUT_DENORMALS ? pair(a, b) : pair(flush16(a), flush16(b)))
VALU2(v_cvt_pk_rtz_f16_f32, u32, f32, f32,
      pair(half_toward_zero(a, inputs->mode), half_toward_zero(b, inputs->mode)))
VALU2(v_cvt_pk_i16_f32, u32, f32, f32, pair(to_i16(a), to_i16(b)))
VALU2(v_cvt_pk_u16_f32, u32, f32, f32, pair(to_u16(a), to_u16(b)))
VALU2(v_cvt_pk_i16_i32, u32, i32, i32, pair(to_i16(a), to_i16(b)))
VALU2(v_cvt_pk_u16_u32, u32, u32, u32, pair(to_u16(a), to_u16(b)))
VALU2(v_cvt_pk_norm_i16_f16, u32, f16, f16, pair(to_snorm16(a), to_snorm16(b)))
VALU2(v_cvt_pk_norm_u16_f16, u32, f16, f16, pair(to_unorm16(a), to_unorm16(b)))
VALU2(v_cvt_pk_norm_i16_f32, u32, f32, f32, pair(to_snorm16(a), to_snorm16(b)))
VALU2(v_cvt_pk_norm_u16_f32, u32, f32, f32, pair(to_unorm16(a), to_unorm16(b)))
VALU1(v_sat_pk_u8_i16, u16, i32, clamped((int16_t)a, 0, UINT8_MAX) | clamped(a >> 16, 0, UINT8_MAX) << 8)
