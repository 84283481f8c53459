/* The elementwise ops. A row is all that an op needs: both back ends, scalar arithmetic, grad, /v1/ops and
 * the reference page are made from it.
 *
 * The two formulas are C that gcc and NVRTC both compile, for floats and for integers. Their operands are
 * a, b and c, of type T. R(exp) is exp or expf, as T needs, and real.h and integer.h hold the helpers.
 * U() widens to unsigned, where arithmetic wraps. A formula that the typing rules out is written 0.
 *
 * The derivative is program text with a value for each operand, given the result r and its gradient g.
 * None says that there is no derivative, and a plain 0 that no gradient flows. A `where` that ends it, with
 * 0 on one side, says that the operand is discarded there. It is differentiated in its turn, so a slope whose
 * parts would cancel or overflow then is a row of its own.
 * Names that start with an underscore serve other ops' definitions, and clients cannot call them. */
#pragma once

// clang-format off
#define FORMULAS(X) /* id, name, operands, typing, cost, float formula, integer formula, derivative, summary */ \
X(ADD, "add", "x, y", ANY, 1, a + b, U(a) + U(b), "g, g", "x + y.") \
X(SUBTRACT, "subtract", "x, y", NO_BOOL, 1, a - b, U(a) - U(b), "g, -g", "x - y.") \
X(MULTIPLY, "multiply", "x, y", ANY, 1, a * b, U(a) * U(b), "g * y, g * x", "x * y.") \
X(DIVIDE, "divide", "x, y", FLOAT, 2, a / b, 0, "g / y, -g * r / y", "x / y.") \
X(FLOOR_DIVIDE, "floor_divide", "x, y", COUNTING, 8, R(floor_quotient)(a, b), \
  IS_SIGNED ? signed_quotient((int64_t)a, (int64_t)b) : b ? U(a) / U(b) : 0, "0, 0", \
  "x // y, rounded down. An integer divided by zero gives 0.") \
X(REMAINDER, "remainder", "x, y", COUNTING, 8, R(floor_remainder)(a, b), \
  !b ? 0 : IS_SIGNED ? U(a) - U(b) * signed_quotient((int64_t)a, (int64_t)b) : U(a) % U(b), "g, -g * (x // y)", \
  "x % y, with the sign of y. An integer modulo zero gives 0.") \
X(POW, "pow", "x, y", COUNTING, 8, R(pow)(a, b), integer_power(U(a), U(b)), \
  "p = x ** (y - 1); p = where((y == 0) & isinf(p * p), stop_gradient(p), p)\n" \
  "where((y == 0) & ~isfinite(p), 0, g * _times(y, p)), where(x == 0, 0, g * _times(r, log(x)))", \
  "x ** y. An integer tensor to a negative power is an error.") \
X(MAXIMUM, "maximum", "x, y", ANY, 1, ((a > b) | (a != a)) ? a : b, a > b ? a : b, \
  "h = where(x == y, g / 2, g); where((x >= y) | isnan(x), h, 0), where((y >= x) | isnan(y), h, 0)", \
  "The greater of x and y; NaN if either is.") \
X(MINIMUM, "minimum", "x, y", ANY, 1, ((a < b) | (a != a)) ? a : b, a < b ? a : b, \
  "h = where(x == y, g / 2, g); where((x <= y) | isnan(x), h, 0), where((y <= x) | isnan(y), h, 0)", \
  "The lesser of x and y; NaN if either is.") \
X(ATAN2, "atan2", "x, y", FLOAT, 6, R(atan2)(a, b), 0, \
  "h = hypot(x, y); where(h == 0, 0, g * _cosine(y, x) / h), where(h == 0, 0, -g * _cosine(x, y) / h)", \
  "The angle whose tangent is x / y, in the right quadrant.") \
X(HYPOT, "hypot", "x, y", FLOAT, 4, R(hypot)(a, b), 0, \
  "where(r == 0, 0, g * _cosine(x, y)), where(r == 0, 0, g * _cosine(y, x))", \
  "sqrt(x * x + y * y), without overflow.") \
X(LOGADDEXP, "logaddexp", "x, y", FLOAT, 8, R(logaddexp)(a, b), 0, \
  "d = _gap(x, y); g * sigmoid(d), g * sigmoid(-d)", \
  "log(exp(x) + exp(y)), without overflow.") \
X(EQUAL, "equal", "x, y", TEST, 1, a == b, a == b, "", "x == y.") \
X(NOT_EQUAL, "not_equal", "x, y", TEST, 1, a != b, a != b, "", "x != y.") \
X(LESS, "less", "x, y", TEST, 1, a < b, a < b, "", "x < y.") \
X(LESS_EQUAL, "less_equal", "x, y", TEST, 1, a <= b, a <= b, "", "x <= y.") \
X(GREATER, "greater", "x, y", TEST, 1, a > b, a > b, "", "x > y.") \
X(GREATER_EQUAL, "greater_equal", "x, y", TEST, 1, a >= b, a >= b, "", "x >= y.") \
X(LOGICAL_AND, "logical_and", "x, y", LOGIC, 1, 0, a & b, "", "Whether both are non-zero.") \
X(LOGICAL_OR, "logical_or", "x, y", LOGIC, 1, 0, a | b, "", "Whether either is non-zero.") \
X(LOGICAL_XOR, "logical_xor", "x, y", LOGIC, 1, 0, a ^ b, "", "Whether just one is non-zero.") \
X(LOGICAL_NOT, "logical_not", "x", LOGIC, 1, 0, !a, "", "Whether x is zero.") \
X(BITWISE_AND, "bitwise_and", "x, y", BITS, 1, 0, a & b, "", "x & y, for integers and bools.") \
X(BITWISE_OR, "bitwise_or", "x, y", BITS, 1, 0, a | b, "", "x | y, for integers and bools.") \
X(BITWISE_XOR, "bitwise_xor", "x, y", BITS, 1, 0, a ^ b, "", "x ^ y, for integers and bools.") \
X(BITWISE_INVERT, "bitwise_invert", "x", BITS, 1, 0, U(a) ^ U((T)-1), "", "~x, for integers and bools.") \
X(BITWISE_LEFT_SHIFT, "bitwise_left_shift", "x, y", INTEGER, 1, 0, U(b) < 64 ? U(a) << U(b) : 0, "", \
  "x << y, for integers. A negative y shifts every bit out.") \
X(BITWISE_RIGHT_SHIFT, "bitwise_right_shift", "x, y", INTEGER, 1, 0, shift_right(U(a), U(b), IS_NEGATIVE(a)), "", \
  "x >> y, for integers; the sign stays. A negative y shifts every bit out.") \
X(WHERE, "where", "condition, x, y", SELECT, 1, a ? b : c, a ? b : c, \
  "0, where(condition, g, 0), where(condition, 0, g)", "x where the condition is non-zero, else y.") \
X(ABS, "abs", "x", ANY, 1, R(fabs)(a), IS_NEGATIVE(a) ? 0 - U(a) : U(a), "g * sign(x)", "The magnitude.") \
X(NEGATIVE, "negative", "x", NO_BOOL, 1, -a, 0 - U(a), "-g", "-x.") \
X(SIGN, "sign", "x", NO_BOOL, 1, a != a ? a : (T)((a > 0) - (a < 0)), IS_NEGATIVE(a) ? -1 : a != 0, "0", \
  "-1, 0 or 1; NaN stays NaN.") \
X(SQUARE, "square", "x", COUNTING, 1, a * a, U(a) * U(a), "g * x * 2", "x * x.") \
X(SQRT, "sqrt", "x", FLOAT, 2, R(sqrt)(a), 0, "g / (2 * r)", "The square root.") \
X(RSQRT, "rsqrt", "x", FLOAT, 3, 1 / R(sqrt)(a), 0, "-0.5 * g * r / x", "1 / sqrt(x).") \
X(RECIPROCAL, "reciprocal", "x", FLOAT, 2, 1 / a, 0, "-g * r * r", "1 / x.") \
X(EXP, "exp", "x", FLOAT, 3, R(exp)(a), 0, "_times(g, r)", "e to the power x.") \
X(EXPM1, "expm1", "x", FLOAT, 4, R(expm1)(a), 0, "_times(g, exp(x))", "exp(x) - 1, accurate near 0.") \
X(LOG, "log", "x", FLOAT, 4, R(log)(a), 0, "g / x", "The natural logarithm.") \
X(LOG1P, "log1p", "x", FLOAT, 4, R(log1p)(a), 0, "g / (1 + x)", "log(1 + x), accurate near 0.") \
X(LOG2, "log2", "x", FLOAT, 4, R(log2)(a), 0, "g / log(2) / x", "The logarithm to base 2.") \
X(LOG10, "log10", "x", FLOAT, 4, R(log10)(a), 0, "g / log(10) / x", "The logarithm to base 10.") \
X(SIN, "sin", "x", FLOAT, 8, R(within_one)(R(sin)(a)), 0, "g * cos(x)", "The sine of x radians.") \
X(COS, "cos", "x", FLOAT, 8, R(within_one)(R(cos)(a)), 0, "-g * sin(x)", "The cosine of x radians.") \
X(TAN, "tan", "x", FLOAT, 8, R(tan)(a), 0, "g * (1 + r * r)", "The tangent of x radians.") \
X(ASIN, "asin", "x", FLOAT, 4, R(asin)(a), 0, "g * rsqrt(_one_less_square(x))", "The inverse sine.") \
X(ACOS, "acos", "x", FLOAT, 4, R(acos)(a), 0, "-g * rsqrt(_one_less_square(x))", "The inverse cosine.") \
X(ATAN, "atan", "x", FLOAT, 4, R(atan)(a), 0, "g * _atan_slope(x)", "The inverse tangent.") \
X(SINH, "sinh", "x", FLOAT, 4, R(sinh)(a), 0, "_times(g, cosh(x))", "The hyperbolic sine.") \
X(COSH, "cosh", "x", FLOAT, 4, R(cosh)(a), 0, "_times(g, sinh(x))", "The hyperbolic cosine.") \
X(TANH, "tanh", "x", FLOAT, 4, R(tanh)(a), 0, "g * _tanh_slope(x)", "The hyperbolic tangent.") \
X(ASINH, "asinh", "x", FLOAT, 6, R(asinh)(a), 0, "g / hypot(x, 1)", "The inverse hyperbolic sine.") \
X(ACOSH, "acosh", "x", FLOAT, 6, R(acosh)(a), 0, "g * rsqrt(x - 1) * rsqrt(x + 1)", \
  "The inverse hyperbolic cosine.") \
X(ATANH, "atanh", "x", FLOAT, 6, R(atanh)(a), 0, "g / _one_less_square(x)", \
  "The inverse hyperbolic tangent.") \
X(ERF, "erf", "x", FLOAT, 4, R(tight_erf)(a), 0, "g * (2 / sqrt(pi)) * exp(-square(_held(x)))", \
  "The error function.") \
X(ERFC, "erfc", "x", FLOAT, 6, R(tight_erfc)(a), 0, "g * (-2 / sqrt(pi)) * exp(-square(_held(x)))", \
  "1 - erf(x), accurate for large x.") \
X(LGAMMA, "lgamma", "x", FLOAT, 10, R(log_gamma)(a), 0, "g * digamma(x)", "log(abs(gamma(x))).") \
X(DIGAMMA, "digamma", "x", FLOAT, 10, R(digamma)(a), 0, "g * polygamma(1, x)", "The derivative of lgamma.") \
X(POLYGAMMA, "_polygamma", "n, x", FLOAT, 30, R(polygamma)(a, b), 0, "None, g * polygamma(n + 1, x)", "") \
X(ZETA, "zeta", "x, q", FLOAT, 60, R(zeta)(a, b), 0, "None, where(x == 0, -g, -g * x * zeta(x + 1, q))", \
  "Hurwitz's zeta function: the sum of (q + k) ** -x over k = 0, 1, ..., continued to x < 1.") \
X(FLOOR, "floor", "x", ANY, 1, R(floor)(a), a, "0", "Rounds down.") \
X(CEIL, "ceil", "x", ANY, 1, R(ceil)(a), a, "0", "Rounds up.") \
X(TRUNC, "trunc", "x", ANY, 1, R(trunc)(a), a, "0", "Rounds toward zero.") \
X(ROUND, "round", "x", ANY, 1, R(rint)(a), a, "0", "Rounds to the nearest whole number, halves to even.") \
X(ROUND_AWAY, "round_away", "x", ANY, 2, R(round)(a), a, "0", \
  "Rounds to the nearest whole number, halves away from zero.") \
X(ISNAN, "isnan", "x", TEST, 1, a != a, 0, "", "Whether x is NaN.") \
X(ISINF, "isinf", "x", TEST, 1, R(fabs)(a) == (T)INFINITY, 0, "", "Whether x is infinite.") \
X(ISFINITE, "isfinite", "x", TEST, 1, R(fabs)(a) < (T)INFINITY, 1, "", "Whether x is neither infinite nor NaN.") \
X(COMPLEX, "complex", "real, imag", PAIR, 1, R(complex_of)(a, b), 0, "", "The complex number with those parts.") \
X(REAL, "real", "x", ANY, 0, a, a, "g", "The real part.") \
X(IMAG, "imag", "x", ANY, 0, 0, 0, "0", "The imaginary part.") \
X(CONJ, "conj", "x", ANY, 0, a, a, "g", "The complex conjugate.") \
X(ANGLE, "angle", "x", FLOAT, 6, R(atan2)(0, a), 0, "0", "The angle in the complex plane, from -pi to pi.") \
X(STOP_GRADIENT, "stop_gradient", "x", ANY, 0, a, a, "0", "x, which grad treats as a constant.") \
X(RELU, "relu", "x", ANY, 1, a < 0 ? 0 : a, IS_NEGATIVE(a) ? 0 : a, "where(x <= 0, 0, g)", \
  "x where it is positive, else 0; NaN stays NaN.") \
X(SIGMOID, "sigmoid", "x", FLOAT, 5, R(sigmoid)(a), 0, "g * _tanh_slope(x / 2) / 4", "1 / (1 + exp(-x)).") \
X(SOFTPLUS, "softplus", "x", FLOAT, 8, R(logaddexp)(a, 0), 0, "g * sigmoid(x)", "log(1 + exp(x)).") \
X(SOFTSIGN, "softsign", "x", FLOAT, 2, R(softsign)(a), 0, "g * square(1 / (1 + abs(x)))", \
  "x / (1 + abs(x)).") \
X(SILU, "silu", "x", FLOAT, 6, R(silu)(a), 0, "x = _held(x); g * (sigmoid(x) + x / 4 * _tanh_slope(x / 2))", \
  "x * sigmoid(x).") \
X(GELU, "_gelu", "x", FLOAT, 7, R(gelu)(a), 0, \
  "x = _held(x); g * (erfc(-x * sqrt(0.5)) / 2 + x * exp(x * x / -2) * rsqrt(2 * pi))", "") \
X(GELU_TANH, "_gelu_tanh", "x", FLOAT, 7, R(gelu_tanh)(a), 0, \
  "x = _held(x); k = sqrt(8 / pi); u = k * x * (1 + 0.044715 * x * x)\n" \
  "g * (sigmoid(u) + x * _tanh_slope(u / 2) * (k / 4) * (1 + 0.134145 * x * x))", "") \
X(COPY, "_copy", "x", ANY, 0, a, a, "g", "") \
X(TIMES, "_times", "x, y", FLOAT, 1, R(times)(a, b), 0, "_times(g, y), _times(g, x)", "") \
X(COPYSIGN, "_copysign", "x, y", FLOAT, 1, R(copysign)(a, b), 0, "g * sign(x) * _copysign(1, y), 0", "") \
X(NEXTAFTER, "_nextafter", "x, y", FLOAT, 4, R(nextafter)(a, b), 0, "g, 0", "") \
X(GAP, "_gap", "x, y", FLOAT, 1, a == b ? 0 : a - b, 0, "g, -g", "") \
X(HELD, "_held", "x", FLOAT, 1, a > 1000 ? 1000 : R(held_left)(a), 0, "g", "") \
X(ONE_LESS_SQUARE, "_one_less_square", "x", FLOAT, 1, (1 - a) * (1 + a), 0, "g * x * -2", "") \
X(ATAN_SLOPE, "_atan_slope", "x", FLOAT, 2, 1 / (1 + a * a), 0, "g * _times(x, r) * r * -2", "") \
X(TANH_SLOPE, "_tanh_slope", "x", FLOAT, 5, R(tanh_slope)(a), 0, "g * r * tanh(x) * -2", "") \
X(COSINE, "_cosine", "x, y", FLOAT, 4, R(direction_cosine)(a, b), 0, \
  "s = _cosine(y, x); k = s / hypot(x, y); g * s * k, -g * r * k", "") \
X(SCALE_FOR, "_scale_for", "x", FLOAT, 1, R(scale_for)(a), 0, "0", "") \
X(SCALED_GAP, "_scaled_gap", "x, pivot, scale", FLOAT, 1, R(scaled_gap)(a, b, c), 0, "g * scale, 0, 0", "") \
X(EXPONENT, "_exponent", "x", FLOAT, 2, R(exponent_of)(a), 0, "0", "") \
X(LDEXP, "_ldexp", "x, exponent", FLOAT, 2, R(times_two_to)(a, b), 0, "_ldexp(g, exponent), 0", "") \
X(BETWEEN, "_between", "x, least, greatest", TEST, 1, (a >= b) & (a <= c), (a >= b) & (a <= c), "", "") \
X(REACHES, "_reaches", "x, limit", TEST, 1, R(fabs)(a) >= b, \
  IS_NEGATIVE(b) | ((IS_NEGATIVE(a) ? 0 - U(a) : U(a)) >= U(b)), "", "") \
X(IN_RANGE, "_in_range", "x, low, high", TEST, 1, (a >= b) & (a < c), (a >= b) & (a < c), "", "") \
X(FROM_END, "_from_end", "index, extent", BITS, 1, 0, IS_NEGATIVE(a) ? U(a) + U(b) : U(a), "", "") \
X(SORT_KEY, "_sort_key", "x, descending", KEY, 2, R(sort_key)(a, b != 0), \
  integer_sort_key(U(a), sizeof(T), IS_SIGNED, b != 0), "", "") \
X(RANK, "_rank", "key, position", WORD, 1, 0, a << 32 | (uint32_t)~b, "", "") \
X(SHIFT_LEFT, "_shift_left", "x, bits", WORD, 1, 0, a << (b & 63), "", "") \
X(SHIFT_RIGHT, "_shift_right", "x, bits", WORD, 1, 0, a >> (b & 63), "", "") \
X(COUNT_ONES, "_count_ones", "x", WORD, 1, 0, count_ones(a), "", "") \
X(MULTIPLY_HIGH, "_multiply_high", "x, y", WORD, 2, 0, multiply_high(a, b), "", "") \
X(PHILOX, "_philox", "seed, stream, counter", WORD, 7, 0, philox(a, b, c), "", "")

/* The few of them that take complex numbers, with the helpers of complex.h. T is the type of a part. */
#define COMPLEX_FORMULAS(X) /* id, result, cost, formula */ \
X(ADD, COMPLEX, 1, a + b) \
X(SUBTRACT, COMPLEX, 1, a - b) \
X(MULTIPLY, COMPLEX, 1, R(complex_product)(a, b)) \
X(DIVIDE, COMPLEX, 6, R(complex_quotient)(a, b)) \
X(POW, COMPLEX, 24, R(complex_power)(a, b)) \
X(EQUAL, BOOL, 1, a == b) \
X(NOT_EQUAL, BOOL, 1, !(a == b)) \
X(WHERE, COMPLEX, 1, a ? b : c) \
X(ABS, PART, 4, R(complex_abs)(a)) \
X(NEGATIVE, COMPLEX, 1, -a) \
X(SIGN, COMPLEX, 6, R(complex_sign)(a)) \
X(SQUARE, COMPLEX, 1, R(complex_product)(a, a)) \
X(SQRT, COMPLEX, 8, R(complex_sqrt)(a)) \
X(RSQRT, COMPLEX, 12, R(complex_reciprocal)(R(complex_sqrt)(a))) \
X(RECIPROCAL, COMPLEX, 5, R(complex_reciprocal)(a)) \
X(EXP, COMPLEX, 12, R(complex_exp)(a)) \
X(EXPM1, COMPLEX, 20, R(complex_expm1)(a)) \
X(LOG, COMPLEX, 14, R(complex_log)(a)) \
X(LOG1P, COMPLEX, 16, R(complex_log1p)(a)) \
X(LOG2, COMPLEX, 14, R(complex_scaled)(R(complex_log)(a), (T)1.44269504088896340736)) \
X(LOG10, COMPLEX, 14, R(complex_scaled)(R(complex_log)(a), (T)0.43429448190325182765)) \
X(SIN, COMPLEX, 18, R(turned_right)(R(complex_hyperbolic)(R(turned_left)(a), true))) \
X(COS, COMPLEX, 18, R(complex_hyperbolic)(R(turned_left)(a), false)) \
X(TAN, COMPLEX, 18, R(swapped)(R(complex_tanh)(R(swapped)(a)))) \
X(ASIN, COMPLEX, 30, R(complex_arc)(a, true)) \
X(ACOS, COMPLEX, 30, R(complex_arc)(a, false)) \
X(ATAN, COMPLEX, 18, R(swapped)(R(complex_atanh)(R(swapped)(a)))) \
X(SINH, COMPLEX, 18, R(complex_hyperbolic)(a, true)) \
X(COSH, COMPLEX, 18, R(complex_hyperbolic)(a, false)) \
X(TANH, COMPLEX, 18, R(complex_tanh)(a)) \
X(ASINH, COMPLEX, 30, R(swapped)(R(complex_arc)(R(swapped)(a), true))) \
X(ACOSH, COMPLEX, 30, R(complex_acosh)(a)) \
X(ATANH, COMPLEX, 18, R(complex_atanh)(a)) \
X(ROUND, COMPLEX, 1, R(complex_of)(R(rint)(RE(a)), R(rint)(IM(a)))) \
X(ISNAN, BOOL, 1, !(a == a)) \
X(ISINF, BOOL, 1, R(greater_size)(RE(a), IM(a)) == (T)INFINITY) \
X(ISFINITE, BOOL, 1, (R(fabs)(RE(a)) < (T)INFINITY) & (R(fabs)(IM(a)) < (T)INFINITY)) \
X(REAL, PART, 0, RE(a)) \
X(IMAG, PART, 0, IM(a)) \
X(CONJ, COMPLEX, 1, R(complex_of)(RE(a), -IM(a))) \
X(ANGLE, PART, 6, R(atan2)(IM(a), RE(a))) \
X(STOP_GRADIENT, COMPLEX, 0, a) \
X(COPY, COMPLEX, 0, a)
// clang-format on
