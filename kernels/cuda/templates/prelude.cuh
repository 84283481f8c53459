/* What NVRTC lacks, and then the formulas' helpers. */
#pragma once

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define SHARED static __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#define UNROLL _Pragma("unroll")

#include "proto/half.h"

#ifdef HAS_COMPLEX
#include "kernels/cuda/templates/complex.cuh"
#endif

#include "kernels/formulas/helpers.h"

#include "kernels/cuda/rows/overlap.cuh"
#include "kernels/cuda/templates/brief.cuh"

/* The half types as they lie in memory. */
struct Float16 {
    uint16_t bits;
    Float16() = default;
    __forceinline__ explicit Float16(float x) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    }
    __forceinline__ operator float() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
};

struct BFloat16 {
    uint16_t bits;
    BFloat16() = default;
    __forceinline__ explicit BFloat16(float x) {
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
        bits = bfloat16_round(x);
#endif
    }
    __forceinline__ operator float() const {
        return bfloat16_widen(bits);
    }
};

template <class T> SHARED T from_bits(uint64_t bits) {
    T x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Exact for integers of up to 16 bits. The instruction that converts is too slow to keep up with memory. */
SHARED float short_to_float(int x) {
    return __int_as_float(0x4b400000 + x) - 0x1.8p23F;
}

OUT_OF_LINE float divide_rarely(float a, float b) {
    return a / b;
}

/* Correctly rounded, by the steps that a / b itself takes far from the ends of the range. Written out,
 * elements with one divisor share its reciprocal, and all share one branch. */
template <int COUNT> SHARED void divide_alike(float (&out)[COUNT], const float *a, const float *b) {
    bool usual = true;
    UNROLL for (int i = 0; i < COUNT; i++) {
        float rough, size = fabsf(a[i]);
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(b[i]));
        float inverse = fmaf(rough, fmaf(-b[i], rough, 1), rough), guess = a[i] * inverse;
        out[i] = fmaf(-inverse, fmaf(b[i], guess, -a[i]), guess); /* in this order a zero keeps its sign */
        usual &= (b[i] > 0x1p-40F) & (b[i] < 0x1p40F) & (size < 0x1p80F) & ((size > 0x1p-80F) | (size == 0));
    }
    if (usual) return;
    UNROLL for (int i = 0; i < COUNT; i++) out[i] = divide_rarely(a[i], b[i]);
}

template <class T, class Real> SHARED T saturate(Real x) {
    if constexpr (sizeof(Real) == 4 &&
                  sizeof(T) < 4) /* the instruction saturates to int32, and needs no branch */
        return (T)max(min(__float2int_rz(x), (int)GREATEST_OF_T), (int)LEAST_OF_T);
    return SATURATE(x);
}
