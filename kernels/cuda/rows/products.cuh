/* Products for scan.cu. Their + multiplies, as it does for logarithms. */
#pragma once

#include "kernels/cuda/rows/common.cuh"

namespace rows {

struct WholeProduct {
    uint64_t value;

    WholeProduct() = default;
    DEVICE WholeProduct(uint64_t factor) : value(factor) {
    }

    DEVICE explicit operator uint64_t() const {
        return value;
    }

    DEVICE WholeProduct &operator+=(WholeProduct other) {
        value *= other.value;
        return *this;
    }

    friend DEVICE WholeProduct operator+(WholeProduct left, WholeProduct right) {
        return left += right;
    }
};

/* It keeps its exponent apart, since a stretch in the middle may overflow where no running product does. */
struct RealProduct {
    static constexpr int MOST_EXPONENT = 1 << 28;
    double fraction;
    int64_t exponent;

    RealProduct() = default;
    DEVICE RealProduct(double factor) {
        int own;
        fraction = frexp(factor, &own);
        exponent = own;
    }

    template <class Value> DEVICE explicit operator Value() const {
        return static_cast<Value>(ldexp(fraction, static_cast<int>(exponent)));
    }

    DEVICE RealProduct &operator+=(RealProduct other) {
        fraction *= other.fraction;
        bool is_small = fabs(fraction) < 0.5;
        int sum = static_cast<int>(exponent) + static_cast<int>(other.exponent) - is_small;
        if (is_small) fraction *= 2;
        exponent = max(-MOST_EXPONENT, min(sum, MOST_EXPONENT));
        return *this;
    }

    friend DEVICE RealProduct operator+(RealProduct left, RealProduct right) {
        return left += right;
    }
};

} // namespace rows
