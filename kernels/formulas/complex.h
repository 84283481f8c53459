/* Helpers of the complex formulas, written once for both widths as real.h is. Z is the complex type whose
 * parts are of type T. Infinities, NaN and the signs of zeros are those of the Python array API standard,
 * which takes them from C99. No step overflows unless the result does. */

#define Z R(Complex)
#define IS_INFINITE(x) (R(fabs)(x) == (T)INFINITY)
#define IS_FINITE(x) (R(fabs)(x) < (T)INFINITY)
#define LAST_EXPONENT ((T)BY_WIDTH(88, 709))      /* whose exp is finite */
#define ONE_IS_LOST ((T)BY_WIDTH(0x1p24, 0x1p53)) /* beside a greater number */
#define NEAR_OVERFLOW ((T)BY_WIDTH(0x1p125, 0x1p1021))
#define LOG_OF_TWO ((T)0.69314718055994530942)
#define RIGHT_ANGLE ((T)1.57079632679489661923)

SHARED Z R(complex_of)(T re, T im) {
    return COMPLEX_OF(re, im);
}

/* The greater magnitude of two, either of which may be NaN. */
SHARED T R(greater_size)(T x, T y) {
    return ((R(fabs)(x) > R(fabs)(y)) | (y != y)) ? R(fabs)(x) : R(fabs)(y);
}

/* z times i, z over i, and z with its parts swapped. They turn hyperbolic functions into circular ones. */
SHARED Z R(turned_left)(Z z) {
    return R(complex_of)(-IM(z), RE(z));
}

SHARED Z R(turned_right)(Z z) {
    return R(complex_of)(IM(z), -RE(z));
}

SHARED Z R(swapped)(Z z) {
    return R(complex_of)(IM(z), RE(z));
}

SHARED Z R(complex_scaled)(Z z, T factor) {
    return R(complex_of)(RE(z) * factor, IM(z) * factor);
}

/* -x. Seeing a difference beside a sum, gcc 12 fuses both with their products in spite of -ffp-contract=off.
 */
SHARED T R(opposite)(T x) {
    if (IS_FLOAT32) return (T)float_from_bits(float_bits((float)x) ^ 1U << 31);
    return (T)double_from_bits(double_bits(x) ^ U(1) << 63);
}

/* With no fused multiply-add, so that z times its conjugate is real. */
SHARED Z R(complex_product)(Z a, Z b) {
    return R(complex_of)(RE(a) * RE(b) + R(opposite)(IM(a)) * IM(b), RE(a) * IM(b) + IM(a) * RE(b));
}

/* A power of two that keeps sums of z's parts from overflowing, and their products from losing digits. */
SHARED T R(headroom)(Z z) {
    T size = R(fabs)(RE(z)) + R(fabs)(IM(z));
    return size > NEAR_OVERFLOW ? (T)0.5 : size < ONE_IS_LOST / NEAR_OVERFLOW ? ONE_IS_LOST : 1;
}

/* Part by part, which vectorises. */
SHARED Z R(turned_right_if)(bool turns, Z z) {
    return R(complex_of)(turns ? IM(z) : RE(z), turns ? -RE(z) : IM(z));
}

/* Smith's method (1962). */
SHARED Z R(complex_quotient)(Z a, Z b) {
    bool is_steep = R(fabs)(IM(b)) > R(fabs)(RE(b));
    T raised = R(headroom)(a), lowered = R(headroom)(b);
    Z above = R(complex_scaled)(R(turned_right_if)(is_steep, a), raised),
      below = R(complex_scaled)(R(turned_right_if)(is_steep, b), lowered);
    T slope = IM(below) / (RE(below) == 0 ? 1 : RE(below)), size = RE(below) + IM(below) * slope;
    T re = RE(above) + IM(above) * slope, im = IM(above) - RE(above) * slope;
    return R(complex_scaled)(R(complex_of)(re / size, im / size), lowered * R(scale_for)(raised) / 2);
}

SHARED Z R(complex_reciprocal)(Z z) {
    return R(complex_quotient)(R(complex_of)(1, 0), z);
}

/* Where one part is lost beside the other, hypot's error could take the greatest number to infinity. */
SHARED T R(complex_abs)(Z z) {
    T x = R(fabs)(RE(z)), y = R(fabs)(IM(z)), size = R(hypot)(x, y);
    return y < x / ONE_IS_LOST ? x : x < y / ONE_IS_LOST ? y : size;
}

SHARED Z R(complex_sign)(Z z) {
    T x = RE(z), y = IM(z);
    if ((x == 0) & (y == 0)) return R(complex_of)(0, 0);
    return R(complex_of)(R(direction_cosine)(x, y), R(direction_cosine)(y, x));
}

SHARED Z R(complex_sqrt)(Z z) {
    T x = RE(z), y = IM(z), scale = R(headroom)(z);
    if (IS_INFINITE(y)) return R(complex_of)((T)INFINITY, y);
    if ((x == 0) & (y == 0)) return R(complex_of)(0, y);
    T along = R(fabs)(x) * scale * scale, across = y * scale * scale;
    T greater = R(sqrt)((along + R(hypot)(along, across)) / 2) / scale, lesser = y / (2 * greater);
    return x < 0 ? R(complex_of)(R(fabs)(lesser), R(copysign)(greater, y)) : R(complex_of)(greater, lesser);
}

/* The point at that angle on the unit circle. */
SHARED Z R(phasor)(T angle) {
    T sine, cosine;
    R(sincos)(angle, &sine, &cosine);
    return R(complex_of)(cosine, sine);
}

/* Past the last exponent, exp(x) comes in two equal factors. */
SHARED Z R(complex_exp)(Z z) {
    T x = RE(z), y = IM(z), growth = R(exp)(x > LAST_EXPONENT ? x / 2 : x);
    if (IS_INFINITE(x) & !IS_FINITE(y)) return R(complex_of)(growth, x < 0 ? 0 : (T)NAN);
    Z power = R(complex_scaled)(R(complex_scaled)(R(phasor)(y), growth), x > LAST_EXPONENT ? growth : 1);
    return R(complex_of)(RE(power), y == 0 ? y : IM(power));
}

SHARED Z R(complex_expm1)(Z z) {
    Z power = R(complex_exp)(z);
    if (!(R(fabs)(RE(z)) < 1)) return R(complex_of)(RE(power) - 1, IM(power));
    T sine = R(sin)(IM(z) / 2), fall = 2 * sine * sine; /* 1 - cos(y) */
    return R(complex_of)(R(expm1)(RE(z)) * (1 - fall) - fall + 0, IM(power));
}

/* log(hypot(x, y)), which keeps its digits near the unit circle. */
SHARED T R(log_hypot)(T x, T y) {
    T greater = R(greater_size)(x, y), lesser = R(fabs)(greater == R(fabs)(x) ? y : x);
    if (greater == (T)INFINITY) return greater;
    bool is_near = (greater > (T)0.5) & (greater < 2);
    T ratio = lesser == greater ? 1 : lesser / greater;
    T excess = is_near ? R(mul_add)(lesser, lesser, (greater - 1) * (greater + 1)) : ratio * ratio;
    return R(log)(is_near ? 1 : greater) + R(log1p)(excess) / 2;
}

SHARED Z R(complex_log)(Z z) {
    return R(complex_of)(R(log_hypot)(RE(z), IM(z)), R(atan2)(IM(z), RE(z)));
}

SHARED Z R(complex_log1p)(Z z) {
    T x = RE(z), y = IM(z);
    bool is_small = R(greater_size)(x, y) < (T)0.5;
    return R(complex_of)(is_small ? R(log1p)(R(mul_add)(y, y, x * (2 + x))) / 2 : R(log_hypot)(1 + x, y),
                         R(atan2)(y, 1 + x));
}

/* A small whole exponent multiplies, so that 1j ** 2 is exactly -1. */
SHARED Z R(complex_power)(Z base, Z exponent) {
    T n = RE(exponent);
    Z power = R(complex_of)(1, 0);
    if ((n == 0) & (IM(exponent) == 0)) return power;
    if ((RE(base) == 0) & (IM(base) == 0)) return R(complex_scaled)(power, n > 0 ? 0 : (T)NAN);
    if ((IM(exponent) != 0) | (n != R(rint)(n)) | (R(fabs)(n) >= 100))
        return R(complex_exp)(R(complex_product)(exponent, R(complex_log)(base)));
    int count = (int)R(fabs)(n);
    if (n < 0) base = R(complex_reciprocal)(base);
    for (; !(count & 1); count >>= 1) base = R(complex_product)(base, base);
    for (power = base; count >>= 1;) {
        base = R(complex_product)(base, base);
        if (count & 1) power = R(complex_product)(power, base);
    }
    return power;
}

/* sinh(z), or cosh(z). */
SHARED Z R(complex_hyperbolic)(Z z, bool is_sine) {
    T x = RE(z), y = IM(z);
    bool is_far = R(fabs)(x) > LAST_EXPONENT;
    T root = is_far ? R(exp)(R(fabs)(x) / 2) : 1;
    T even = is_far ? root / 2 : R(cosh)(x), odd = is_far ? R(copysign)(even, x) : R(sinh)(x);
    T along = is_sine ? odd : even, across = is_sine ? even : odd;
    if (!IS_FINITE(y))
        return R(complex_of)(((along == 0) | IS_INFINITE(x)) ? along : (T)NAN, across == 0 ? 0 : (T)NAN);
    Z turn = R(phasor)(y);
    T zero = is_sine ? y : y * R(copysign)((T)1, x);
    return R(complex_of)(RE(turn) * along * root, y == 0 ? zero : IM(turn) * across * root);
}

/* This and the next two follow Kahan's "Branch cuts for complex elementary functions" (1987). */
SHARED Z R(complex_tanh)(Z z) {
    T x = RE(z), y = IM(z);
    if (IS_INFINITE(x)) return R(complex_of)(R(copysign)((T)1, x), R(copysign)((T)0, y));
    if (!IS_FINITE(y)) return R(complex_of)(x == 0 ? x : (T)NAN, (T)NAN);
    T tangent = R(tan)(y), slope = 1 + tangent * tangent;
    if (R(fabs)(x) > BY_WIDTH(10, 20))
        return R(complex_of)(R(copysign)((T)1, x), 4 * tangent / slope * R(exp)(-2 * R(fabs)(x)));
    T sine = R(sinh)(x), size = 1 + slope * sine * sine;
    return R(complex_of)(slope * R(sqrt)(1 + sine * sine) * sine / size, y == 0 ? y : tangent / size);
}

/* asin(z), or acos(z). */
SHARED Z R(complex_arc)(Z z, bool is_sine) {
    T x = RE(z), y = IM(z), angle, height;
    if (R(greater_size)(x, y) > ONE_IS_LOST) {
        angle = is_sine ? R(atan2)(x, R(fabs)(y)) : R(atan2)(R(fabs)(y), x);
        height = R(log_hypot)(x, y) + LOG_OF_TWO;
    } else {
        Z left = R(complex_sqrt)(R(complex_of)(1 - x, -y)), right = R(complex_sqrt)(R(complex_of)(1 + x, y));
        angle =
            is_sine ? R(atan2)(x, RE(R(complex_product)(left, right))) : 2 * R(atan2)(RE(left), RE(right));
        height = R(asinh)(RE(left) * IM(right) - IM(left) * RE(right));
    }
    if (x == 0) angle = is_sine ? x : RIGHT_ANGLE;
    return R(complex_of)(angle, R(copysign)(height, is_sine ? y : -y));
}

SHARED Z R(complex_atanh)(Z z) {
    T x = R(fabs)(RE(z)), y = IM(z), gap = R(hypot)(1 - x, y), re, im;
    if (R(greater_size)(x, y) > ONE_IS_LOST) {
        re = IS_INFINITE(gap) ? 0 : x / gap / gap;
        im = y != y ? y : R(copysign)(RIGHT_ANGLE, y);
    } else {
        re = gap < 1 / ONE_IS_LOST ? (LOG_OF_TWO - R(log)(gap)) / 2 : R(log1p)(4 * x / (gap * gap)) / 4;
        im = R(atan2)(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    }
    return R(complex_of)(R(copysign)(x == 0 ? 0 : re, RE(z)), im);
}

SHARED Z R(complex_acosh)(Z z) {
    Z arc = R(complex_arc)(z, false);
    return R(complex_of)(R(fabs)(IM(arc)), R(copysign)(RE(arc), IM(z)));
}

#undef Z
