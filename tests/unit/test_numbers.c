/* Half types, printed floats, promotion and the random generator's core. */
#include "kernels/formulas/integer.h"
#include "proto/charconv.h"
#include "proto/json_tensor.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <math.h>

static const struct half_type {
    const char *name;
    int fraction_bits, bias;
    uint16_t infinity;
} half_types[] = {{"float16", 10, 15, 0x7c00}, {"bfloat16", 7, 127, 0x7f80}};

static float widen(const struct half_type *type, unsigned bits) {
    return type == half_types ? float16_widen((uint16_t)bits) : bfloat16_widen((uint16_t)bits);
}

static unsigned narrow(const struct half_type *type, float x) {
    return type == half_types ? float16_round(x) : bfloat16_round(x);
}

/* By the definition, in which the pattern of infinity stands for the next power of two. */
static double magnitude(const struct half_type *type, unsigned bits) {
    int exponent = (int)bits >> type->fraction_bits, one = 1 << type->fraction_bits;
    return ldexp(((int)bits & (one - 1)) + (exponent ? one : 0),
                 GREATER(exponent, 1) - type->bias - type->fraction_bits);
}

static void every_half_widens_exactly(void **state) {
    (void)state;
    EACH_ROW (type, half_types)
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            unsigned rest = bits & 0x7fff;
            float wide = widen(type, bits);
            double want =
                copysign(rest == type->infinity ? INFINITY : magnitude(type, rest), bits == rest ? 1 : -1);
            bool right = rest > type->infinity
                             ? isnan(wide) && isnan(widen(type, narrow(type, wide)))
                             : double_bits(wide) == double_bits(want) && narrow(type, wide) == bits;
            if (!right) fail_msg("%s 0x%04x", type->name, bits);
        }
}

static void every_midpoint_rounds_to_even(void **state) {
    (void)state;
    EACH_ROW (type, half_types) {
        for (unsigned below = 0; below < type->infinity; below++) {
            double middle = (magnitude(type, below) + magnitude(type, below + 1)) / 2;
            bool from_float = narrow(type, (float)middle) == below + (below & 1) &&
                              narrow(type, nextafterf((float)middle, 0)) == below &&
                              narrow(type, nextafterf((float)middle, INFINITY)) == below + 1;
            bool from_double =
                narrow(type, float_round_odd(nextafter(middle, 0))) == below &&
                narrow(type, float_round_odd(-nextafter(middle, INFINITY))) == (0x8000 | (below + 1));
            if (!from_float || !from_double) fail_msg("%s, above 0x%04x", type->name, below);
        }
        EXPECT(type->name, isnan(widen(type, narrow(type, float_from_bits(0x7f800001)))));
        EXPECT(type->name, narrow(type, float_round_odd(1e300)) == type->infinity);
    }
}

static void printed_elements_read_back(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (enum dtype dtype = DT_I8; dtype <= DT_F64; dtype++)
        for (int i = 0; i < 20000; i++) {
            uint64_t bits = random_next(&seed) >> (64 - 8 * dtype_size(dtype)), back = 0;
            char text[MAX_NUMBER_TEXT + 3];
            struct span span;
            struct error err;
            *json_element_print(text, dtype, &bits) = '\0';
            EXPECT(text, span_scan(text, &span) && !*span.end &&
                             span_store(&span, (struct reading){dtype}, &back, &err));
            EXPECT(text, isnan(number_load(dtype, &bits).real) ? isnan(number_load(dtype, &back).real)
                                                               : back == bits);
        }
}

/* Each magnitude comes twice, so its text is both made and recalled. */
static void every_half_prints_as_its_float(void **state) {
    (void)state;
    EACH_ROW (type, half_types)
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            char got[MAX_JSON_ELEMENT_TEXT], wanted[MAX_JSON_ELEMENT_TEXT];
            *json_element_print(got, type == half_types ? DT_F16 : DT_BF16, &bits) = '\0';
            *json_element_print(wanted, DT_F32, &(float){widen(type, bits)}) = '\0';
            assert_string_equal(got, wanted);
        }
}

/* Floats with few bits are those that lie halfway between two decimals. */
static void fractions_print_as_the_library_does(void **state) {
    (void)state;
    for (uint32_t bits = float_bits(0x1p-11F); bits <= float_bits(2); bits += 1 << 9)
        for (uint32_t more = 0; more < 1 << 9; more += 1 + bits % 251 + more) {
            char got[MAX_JSON_ELEMENT_TEXT], wanted[MAX_NUMBER_TEXT + 1];
            float value = float_from_bits((bits + more) | more << 31);
            *json_element_print(got, DT_F32, &value) = '\0';
            *print_float(wanted, value) = '\0';
            if (value != truncf(value)) assert_string_equal(got, wanted);
        }
}

static void dtypes_promote(void **state) {
    (void)state;
    static const enum dtype rows[][3] = {
        {DT_BOOL, DT_BOOL, DT_BOOL}, {DT_BOOL, DT_U16, DT_U16}, {DT_I8, DT_I32, DT_I32},
        {DT_U8, DT_U64, DT_U64},     {DT_I8, DT_U8, DT_I16},    {DT_I16, DT_U8, DT_I16},
        {DT_I8, DT_U16, DT_I32},     {DT_I16, DT_U32, DT_I64},  {DT_I64, DT_U32, DT_I64},
        {DT_I64, DT_U64, DT_NONE},   {DT_U64, DT_F16, DT_F16},  {DT_F16, DT_BF16, DT_F32},
        {DT_BF16, DT_BF16, DT_BF16}, {DT_F32, DT_F64, DT_F64},
    };
    EACH_ROW (row, rows) {
        enum dtype a = (*row)[0], b = (*row)[1], want = (*row)[2];
        if (dtype_promote(a, b) != want || dtype_promote(b, a) != want)
            fail_msg("%s with %s", dtype_name(a), dtype_name(b));
    }
}

/* The known answers that come with Random123, of which we keep the first two words. */
static void philox_gives_the_known_answers(void **state) {
    (void)state;
    assert_int_equal(philox(0, 0, 0), 0xe169c58d6627e8d5);
    assert_int_equal(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX), 0x41c83b0e408f276d);
    assert_int_equal(philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88), 0x94fdccebd16cfe09);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_widens_exactly),
        cmocka_unit_test(every_midpoint_rounds_to_even),
        cmocka_unit_test(printed_elements_read_back),
        cmocka_unit_test(every_half_prints_as_its_float),
        cmocka_unit_test(fractions_print_as_the_library_does),
        cmocka_unit_test(dtypes_promote),
        cmocka_unit_test(philox_gives_the_known_answers),
    };
    return cmocka_run_group_tests_name("numbers", tests, NULL, NULL);
}
