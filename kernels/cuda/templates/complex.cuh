/* What the formulas use of C's complex types, which CUDA lacks. */
#pragma once

template <class T> struct alignas(2 * sizeof(T)) Pair {
    T re, im;
    Pair() = default;
    __forceinline__ Pair(T re, T im = 0) : re(re), im(im) {
    }
    template <class Other> __forceinline__ explicit Pair(Pair<Other> z) : re((T)z.re), im((T)z.im) {
    }
    __forceinline__ explicit operator bool() const {
        return (re != 0) | (im != 0);
    }
    __forceinline__ Pair operator-() const {
        return {-re, -im};
    }
    __forceinline__ Pair operator+(Pair z) const {
        return {re + z.re, im + z.im};
    }
    __forceinline__ Pair operator-(Pair z) const {
        return {re - z.re, im - z.im};
    }
    __forceinline__ bool operator==(Pair z) const {
        return (re == z.re) & (im == z.im);
    }
};

typedef Pair<float> Complexf;
typedef Pair<double> Complex;

#define RE(z) (z).re
#define IM(z) (z).im
#define COMPLEX_OF(re, im) Pair<T>(re, im)

template <class T> SHARED Pair<T> __shfl_xor_sync(uint32_t lanes, Pair<T> z, int gap) {
    return {__shfl_xor_sync(lanes, z.re, gap), __shfl_xor_sync(lanes, z.im, gap)};
}
