/* JSON bodies, spans and tensors: what is read, what is refused, and what is written back. */
#include "proto/json_tensor.h"
#include "tests/support/tensor.h"
#include "tests/support/testing.h"

/* Reads a tensor as an upload does, and writes it as a download does. */
static bool echo(const char *body, size_t length, struct text *out, struct error *err) {
    struct document document;
    struct json_tensor tensor;
    bool ok = document_parse(&document, body, length, err) &&
              json_tensor_read(&document, document.root, &tensor, err);
    if (ok) {
        struct reading as = tensor.type.dtype == DT_NONE ? span_default_reading(tensor.data, DT_F32)
                                                         : (struct reading){tensor.type.dtype};
        struct test_tensor read = test_tensor_create(as.dtype, &tensor.type.shape);
        ok = span_store(tensor.data, as, read.elements, err);
        if (ok) json_tensor_write(out, &read.type, read.elements);
        test_tensor_clear(&read);
    }
    document_clear(&document);
    return ok;
}

#define TYPED(dtype, data) "{\"dtype\":\"" dtype "\",\"data\":" data "}"
#define TENSOR(dtype, shape, data) "{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data\":" data "}"

static void tensors_are_read_and_written(void **state) {
    (void)state;
    static const struct {
        const char *label, *body, *want;
    } rows[] = {
        {"a scalar", "2", TENSOR("float32", "[]", "2.0")},
        {"space anywhere", " [ [1 ,2]\r\n,\t[3, 4e0] ] ",
         TENSOR("float32", "[2,2]", "[[1.0,2.0],[3.0,4.0]]")},
        {"a byte-order mark", "\xef\xbb\xbf[true,false]", TENSOR("bool", "[2]", "[true,false]")},
        {"bools among numbers", "[true,2]", TENSOR("float32", "[2]", "[1.0,2.0]")},
        {"fewest digits", "[0.1,-0.0,1e-45,3.4028235e38]",
         TENSOR("float32", "[4]", "[0.1,-0.0,1e-45,3.4028235e+38]")},
        {"digits round once", "1.00000005960464477539062500001", TENSOR("float32", "[]", "1.0000001")},
        {"underflow", TYPED("float64", "1e-999"), TENSOR("float64", "[]", "0.0")},
        {"words, bare and quoted", "[NaN,\"Infinity\",-Infinity]",
         TENSOR("float32", "[3]", "[\"NaN\",\"Infinity\",\"-Infinity\"]")},
        {"halves print as float32", TYPED("float16", "[0.1]"), TENSOR("float16", "[1]", "[0.099975586]")},
        {"the end of uint64", TYPED("uint64", "18446744073709551615"),
         TENSOR("uint64", "[]", "18446744073709551615")},
        {"the end of int64", TYPED("int64", "-9223372036854775808"),
         TENSOR("int64", "[]", "-9223372036854775808")},
        {"integers with points", TYPED("int8", "[2.0,1e2]"), TENSOR("int8", "[2]", "[2,100]")},
        {"flat data", TENSOR("int8", "[2,1]", "[1,2]"), TENSOR("int8", "[2,1]", "[[1],[2]]")},
        {"empty rows", "[[],[]]", TENSOR("float32", "[2,0]", "[[],[]]")},
        {"no rows", TENSOR("int8", "[0,3]", "[]"), TENSOR("int8", "[0,3]", "[]")},
        {"rank 8", "[[[[[[[[true]]]]]]]]", TENSOR("bool", "[1,1,1,1,1,1,1,1]", "[[[[[[[[true]]]]]]]]")},
    };
    EACH_ROW (row, rows) {
        struct text out = {0};
        struct error err;
        if (!echo(row->body, strlen(row->body), &out, &err)) fail_msg("%s: %s", row->label, err.message);
        EXPECT_TEXT(row->label, out.data, row->want);
        text_clear(&out);
    }
}

static void expect_refusal(const char *label, const char *body, size_t length, enum error_code code,
                           const char *words) {
    struct text out = {0};
    struct error err;
    EXPECT(label, !echo(body, length, &out, &err));
    if (err.code != code || !strstr(err.message, words))
        fail_msg("%s: got %s: %s", label, error_table[err.code].name, err.message);
}

static void bad_tensors_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *label, *body, *words;
        enum error_code code;
    } rows[] = {
        {"no body", " ", "empty", ERR_INVALID_REQUEST},
        {"a list that breaks off", "[1, 2", "broken", ERR_INVALID_REQUEST},
        {"a string that breaks off", "{\"data\\", "broken", ERR_INVALID_REQUEST},
        {"a closing comma", "[1,]", "broken", ERR_INVALID_REQUEST},
        {"no comma", "{\"data\": [1,\n 2 3]}", "line 2, column 4", ERR_INVALID_REQUEST},
        {"a leading zero", "[01]", "broken", ERR_INVALID_REQUEST},
        {"a bare point", "[1.]", "broken", ERR_INVALID_REQUEST},
        {"a bare sign", "[-]", "broken", ERR_INVALID_REQUEST},
        {"two signs", "--1", "broken", ERR_INVALID_REQUEST},
        {"something after", "[1] [2]", "broken", ERR_INVALID_REQUEST},
        {"a key twice", "{\"data\": 1, \"data\": 2}", "duplicate", ERR_INVALID_REQUEST},
        {"UTF-16", "\xff\xfe[", "UTF-8", ERR_INVALID_REQUEST},
        {"rows of two lengths", "[[1, 2], [3]]", "ragged", ERR_INVALID_REQUEST},
        {"a number beside a row", "[[1], 2]", "ragged", ERR_INVALID_REQUEST},
        {"an empty row beside a deeper one", "[[], [[]]]", "ragged", ERR_INVALID_REQUEST},
        {"rank 9", "[[[[[[[[[1]]]]]]]]]", "more than 8", ERR_INVALID_REQUEST},
        {"null", "[1, null]", "null", ERR_INVALID_REQUEST},
        {"a quoted number", "[1, \"2\"]", "without quotes", ERR_INVALID_REQUEST},
        {"no data", "{\"shape\": [1]}", "needs \"data\"", ERR_INVALID_REQUEST},
        {"a misspelt key", "{\"date\": 1}", "did you mean 'data'", ERR_INVALID_REQUEST},
        {"an unknown dtype", TYPED("float", "1"), "not a dtype", ERR_INVALID_REQUEST},
        {"too little data", TENSOR("int8", "[3]", "[1,2]"), "does not fill", ERR_INVALID_REQUEST},
        {"nested the other way", TENSOR("int8", "[1,2]", "[[1],[2]]"), "does not fill", ERR_INVALID_REQUEST},
        {"a negative extent", TENSOR("int8", "[-1]", "[1]"), "negative", ERR_INVALID_REQUEST},
        {"a shape that overflows", TENSOR("int8", "[4294967296,4294967296]", "[]"), "2^56",
         ERR_INVALID_REQUEST},
        {"a fraction as an integer", TYPED("int32", "1.5"), "cannot hold 1.5", ERR_ARGUMENT},
        {"past uint8", TYPED("uint8", "256"), "cannot hold 256", ERR_ARGUMENT},
        {"below uint8", TYPED("uint8", "-1"), "cannot hold -1", ERR_ARGUMENT},
        {"past int64", TYPED("int64", "9223372036854775808"), "cannot hold", ERR_ARGUMENT},
        {"past uint64", TYPED("uint64", "18446744073709551616"), "cannot hold", ERR_ARGUMENT},
        {"2 as a bool", TYPED("bool", "2"), "cannot hold 2", ERR_ARGUMENT},
        {"NaN as an integer", TYPED("int8", "NaN"), "cannot hold", ERR_ARGUMENT},
        {"past float16", TYPED("float16", "65520"), "cannot hold", ERR_ARGUMENT},
        {"past float32", "1e39", "cannot hold", ERR_ARGUMENT},
        {"past float64", TYPED("float64", "1e309"), "beyond float64", ERR_ARGUMENT},
        {"an id without a dtype", "[16777217]", "give a dtype", ERR_DTYPE},
    };
    EACH_ROW (row, rows) expect_refusal(row->label, row->body, strlen(row->body), row->code, row->words);
}

static void large_bodies_meet_their_limits(void **state) {
    (void)state;
    static const struct {
        const char *label, *opening, *repeated, *closing, *words;
        enum error_code code;
    } rows[] = {
        {"a long string", "\"", "abcd", "\"", "limit of 4 MiB", ERR_TOO_LARGE},
        {"endless lists", "", "[", "", "must go on with a number", ERR_INVALID_REQUEST},
        {"a deep stray word", "[[[[[[[[[[[[[[[[[", "1.5,", "None", "near 'None'", ERR_INVALID_REQUEST},
        {"endless objects", "", "{\"a\":", "", "nested more than", ERR_INVALID_REQUEST},
        {"a long list with a stray word", "[", "1.5,", "None]", "near 'None]'", ERR_INVALID_REQUEST},
        {"data is not structure", "[", "1.5,", "1e39]", "cannot hold", ERR_ARGUMENT},
    };
    EACH_ROW (row, rows) {
        struct text body = {0};
        text_put(&body, row->opening);
        while (body.length < MAX_JSON_STRUCTURE + MIB) text_put(&body, row->repeated);
        text_put(&body, row->closing);
        expect_refusal(row->label, body.data, body.length, row->code, row->words);
        text_clear(&body);
    }
}

static void a_span_lists_its_items(void **state) {
    (void)state;
    static const int64_t counts[] = {2, 1, 0, 3};
    struct span list, item = {0};
    assert_true(span_scan("[[1, 2] , 3,[ ], [4, 5, 6] ]", &list));
    assert_int_equal(list.defect, SPAN_RAGGED);
    EACH_ROW (count, counts) {
        assert_true(span_next_item(&list, &item));
        assert_int_equal(shape_count(&item.shape), *count);
    }
    assert_false(span_next_item(&list, &item));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_are_read_and_written),
        cmocka_unit_test(bad_tensors_are_refused),
        cmocka_unit_test(large_bodies_meet_their_limits),
        cmocka_unit_test(a_span_lists_its_items),
    };
    document_setup();
    return cmocka_run_group_tests_name("json", tests, NULL, NULL);
}
