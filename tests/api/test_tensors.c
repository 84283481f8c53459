/* Tensors on their way in and out, in every format. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/files.h"

#include <stdio.h>

#define X SESSION "/tensors/x"
#define AS_RAW "Content-Type: application/octet-stream"
#define CHUNKED "Transfer-Encoding: chunked"
#define ELEMENTS(type, ...) (const type[]){__VA_ARGS__}, sizeof(type)

/* Three awkward elements of each dtype. */
static const struct sample {
    const char *dtype, *npy, *safetensors, *json;
    const void *bytes;
    size_t size;
} samples[] = {
    {"bool", "b1", "BOOL", "[true,false,true]", ELEMENTS(uint8_t, 1, 0, 1)},
    {"int8", "i1", "I8", "[-128,1,127]", ELEMENTS(int8_t, INT8_MIN, 1, INT8_MAX)},
    {"int16", "i2", "I16", "[-32768,1,32767]", ELEMENTS(int16_t, INT16_MIN, 1, INT16_MAX)},
    {"int32", "i4", "I32", "[-2147483648,1,2147483647]", ELEMENTS(int32_t, INT32_MIN, 1, INT32_MAX)},
    {"int64", "i8", "I64", "[-9223372036854775808,1,9223372036854775807]",
     ELEMENTS(int64_t, INT64_MIN, 1, INT64_MAX)},
    {"uint8", "u1", "U8", "[0,1,255]", ELEMENTS(uint8_t, 0, 1, UINT8_MAX)},
    {"uint16", "u2", "U16", "[0,1,65535]", ELEMENTS(uint16_t, 0, 1, UINT16_MAX)},
    {"uint32", "u4", "U32", "[0,1,4294967295]", ELEMENTS(uint32_t, 0, 1, UINT32_MAX)},
    {"uint64", "u8", "U64", "[0,1,18446744073709551615]", ELEMENTS(uint64_t, 0, 1, UINT64_MAX)},
    {"float16", "f2", "F16", "[65504.0,5.9604645e-08,'-Infinity']", ELEMENTS(uint16_t, 0x7bff, 1, 0xfc00)},
    {"bfloat16", NULL, "BF16", "[1.0078125,-0.0,'Infinity']", ELEMENTS(uint16_t, 0x3f81, 0x8000, 0x7f80)},
    {"float32", "f4", "F32", "[0.1,1e-45,'NaN']", ELEMENTS(uint32_t, 0x3dcccccd, 1, 0x7fc00000)},
    {"float64", "f8", "F64", "[0.1,-0.0,5e-324]", ELEMENTS(double, 0.1, -0.0, 0x1p-1074)},
};

static void upload(const char *line, struct text body, const char *header, long status, const char *pattern) {
    EXCHANGE("an upload", line, body.data, status, pattern, header, .length = body.length);
    text_clear(&body);
}

/* The download must be a header that holds `words`, and then the data. */
static void expect_download(const char *line, const char *words, const void *data, size_t bytes) {
    struct reply reply = client_send((struct http_call){line});
    EXPECT(line, reply.status == 200 && reply.body.length >= bytes);
    size_t header = reply.body.length - bytes;
    EXPECT(line, words ? header % 8 == 0 && memmem(reply.body.data, header, words, strlen(words)) : !header);
    assert_memory_equal(reply.body.data + header, data, bytes);
    reply_clear(&reply);
}

/* Checks x in every format, and deletes it. */
static void expect_sample(const struct sample *sample) {
    char text[160];
    size_t bytes = 3 * sample->size;
    snprintf(text, sizeof text, "{'dtype':'%s','shape':[3],'data':%s}", sample->dtype, sample->json);
    EXCHANGE(sample->dtype, "GET " X, NULL, 200, text);
    expect_download("GET " X "?format=raw", NULL, sample->bytes, bytes);
    snprintf(text, sizeof text, "\"dtype\":\"%s\",\"shape\":[3]", sample->safetensors);
    expect_download("GET " X "?format=safetensors", text, sample->bytes, bytes);
    if (sample->npy) {
        snprintf(text, sizeof text, "%s', 'fortran_order': False, 'shape': (3,", sample->npy);
        expect_download("GET " X "?format=npy", text, sample->bytes, bytes);
    } else {
        EXCHANGE(sample->dtype, "GET " X "?format=npy", NULL, 406, PROBLEM(not_acceptable, "bfloat16"));
    }
    EXCHANGE(sample->dtype, "DELETE " X, NULL, 204);
}

static void upload_npy(const struct sample *sample, int version, char order) {
    char descr[8], data[24];
    const char *little = sample->bytes;
    for (size_t i = 0; i < 3 * sample->size; i++) data[i] = little[order == '>' ? i ^ (sample->size - 1) : i];
    snprintf(descr, sizeof descr, "%c%s", order, sample->npy);
    upload("PUT " X, npy_file(version, descr, false, "(3,)", data, 3 * sample->size), NULL, 201, NULL);
}

static void every_dtype_goes_from_every_format_to_every_other(void **state) {
    (void)state;
    char text[160];
    daemon_start_with_session("");
    EACH_ROW (sample, samples) {
        size_t bytes = 3 * sample->size;
        snprintf(text, sizeof text, "{'dtype': '%s', 'data': %s}", sample->dtype, sample->json);
        EXCHANGE(sample->dtype, "PUT " X, text, 201);
        expect_sample(sample);
        snprintf(text, sizeof text, "PUT " X "?dtype=%s&shape=3", sample->dtype);
        EXCHANGE(sample->dtype, text, sample->bytes, 201, .header = AS_RAW, .length = bytes);
        expect_sample(sample);
        snprintf(text, sizeof text, "{'x': {'dtype': '%s', 'shape': [3], 'data_offsets': [0, %zu]}}",
                 sample->safetensors, bytes);
        upload("POST " SESSION "/tensors", safetensors_file(text, sample->bytes, bytes), NULL, 200, NULL);
        expect_sample(sample);
        for (int version = 1; sample->npy && version <= 3; version++) {
            upload_npy(sample, version, version == 2 ? '>' : '<');
            expect_sample(sample);
        }
    }
}

static void json_is_read_in_all_its_forms(void **state) {
    (void)state;
    static const struct {
        const char *label, *line, *body, *stored;
    } rows[] = {
        {"a scalar", "PUT " X, "2.5", TENSOR(float32, "[]", "2.5")},
        {"nested", "PUT " X, "[[1, 2], [3, 4]]", TENSOR(float32, "[2,2]", "[[1.0,2.0],[3.0,4.0]]")},
        {"flat", "PUT " X, "{'data': [1, 2.0], 'shape': [2, 1], 'dtype': 'int8'}",
         TENSOR(int8, "[2,1]", "[[1],[2]]")},
        {"empty", "PUT " X, "[[], []]", TENSOR(float32, "[2,0]", "[[],[]]")},
        {"rank 8", "PUT " X, "[[[[[[[[true]]]]]]]]",
         TENSOR(bool, "[1,1,1,1,1,1,1,1]", "[[[[[[[[true]]]]]]]]")},
        {"Python's words", "PUT " X, "[NaN, -Infinity]", TENSOR(float32, "[2]", "['NaN','-Infinity']")},
        {"a byte-order mark", "PUT " X, "\xef\xbb\xbf [1]\r\n", TENSOR(float32, "[1]", "[1.0]")},
        {"read as int64", "PUT " X "?as=int64", "[9007199254740993]",
         TENSOR(int64, "[1]", "[9007199254740993]")},
        {"converted", "PUT " X "?as=float16", TENSOR(int32, "[1]", "[2049]"),
         TENSOR(float16, "[1]", "[2048.0]")},
        {"a bundle's floats", "PUT " SESSION "/tensors?as=float16", "{'x': [0.1]}",
         TENSOR(float16, "[1]", "[0.099975586]")},
        {"a bundle's integers", "PUT " SESSION "/tensors?as=float16", "{'x': " TENSOR(int8, "[]", "3") "}",
         TENSOR(int8, "[]", "3")},
    };
    daemon_start_with_session("");
    EXCHANGE("the first", "PUT " X, "0", 201);
    EACH_ROW (row, rows) {
        EXCHANGE(row->label, row->line, row->body, 200);
        EXCHANGE(row->label, "GET " X, NULL, 200, row->stored);
    }
}

static void large_tensors_stream_both_ways(void **state) {
    (void)state;
    enum { ROWS = 1501, COLUMNS = 701, ALL = ROWS * COLUMNS };
    static int32_t by_rows[ALL], by_columns[ALL], swapped[ALL];
    static double widened[ALL];
    for (int32_t i = 0; i < ALL; i++) {
        by_rows[i] = by_columns[i % COLUMNS * ROWS + i / COLUMNS] = i;
        widened[i] = i;
        swapped[i] = (int32_t)__builtin_bswap32((uint32_t)i);
    }
    static const struct {
        const char *descr, *header;
        bool fortran_order;
        const int32_t *data;
    } rows[] = {
        {"<i4", NULL, false, by_rows}, {">i4", CHUNKED, false, swapped}, {"<i4", CHUNKED, true, by_columns}};
    daemon_start_with_session("--host-memory-limit 3500KiB"); /* less than a tensor */
    EACH_ROW (row, rows) {
        upload("PUT " X,
               npy_file(1, row->descr, row->fortran_order, "(1501, 701)", row->data, sizeof by_rows),
               row->header, 201, TYPE(int32, "[1501,701]"));
        expect_download("GET " X "?format=npy", "(1501, 701)", by_rows, sizeof by_rows);
        upload("PUT " X "?as=float64",
               npy_file(1, row->descr, row->fortran_order, "(1501, 701)", row->data, sizeof by_rows),
               row->header, 200, TYPE(float64, "[1501,701]"));
        expect_download("GET " X "?format=raw", NULL, widened, sizeof widened);
        EXCHANGE("deleting", "DELETE " X, NULL, 204);
    }
    AWAIT(memory_used() == 0);
}

static void a_session_goes_through_safetensors_into_another(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("a bundle", "POST " SESSION "/tensors",
             "{'mask': [true], 'none': [], 'w': [1.5, 2.5], 'ids': " TENSOR(int64, "[]", "7") "}", 200);
    EXCHANGE("a copy", "PUT /v1/sessions/copy", NULL, 201);
    struct reply file = client_send((struct http_call){"GET " SESSION "/tensors?format=safetensors"});
    upload("POST /v1/sessions/copy/tensors?as=bfloat16", file.body, CHUNKED, 200, NULL);
    text_clear(&file.head);
    EXCHANGE("its contents", "POST /v1/sessions/copy/run",
             "{'program': 'a = mask; b = none; c = w; d = ids', 'outputs': ['a', 'b', 'c', 'd']}", 200,
             "{'a':" TENSOR(bool, "[1]", "[true]") ",'b':" TENSOR(bfloat16, "[0]", "[]") ",'c':" TENSOR(
                 bfloat16, "[2]", "[1.5,2.5]") ",'d':" TENSOR(int64, "[]", "7") "}");
}

static void the_reply_has_the_format_that_was_asked_for(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a tensor", "PUT " X, "{'dtype': 'uint8', 'data': [[104, 105]]}", 201},
        {"no Accept", "GET " X, NULL, 200, NULL, "Accept:", "Content-Type: application/json"},
        {"a browser's", "GET " X, NULL, 200, NULL, "Accept: text/html,*/*;q=0.8",
         "Content-Type: application/json"},
        {"npy", "GET " X, NULL, 200, "\x93NUMPY*", "Accept: application/x-npy",
         "Content-Type: application/x-npy"},
        {"named before a wildcard", "GET " X, NULL, 200, NULL, "Accept: */*, application/x-safetensors",
         "Content-Type: application/x-safetensors"},
        {"by quality", "GET " X, NULL, 200, "hi", "Accept: application/json;q=0.5, application/octet-stream",
         "Tensord-Shape: 1,2"},
        {"the query wins", "GET " X "?format=raw", NULL, 200, "hi", "Accept: application/json",
         "Tensord-Dtype: uint8"},
        {"a result", "POST " SESSION "/run?format=raw", "flip(x)", 200, "ih"},
        {"nothing acceptable", "GET " X, NULL, 406, PROBLEM(not_acceptable, "application/x-npy"),
         "Accept: text/html"},
        {"an unknown format", "GET " X "?format=xlsx", NULL, 400, PROBLEM(invalid_request, "safetensors")},
        {"two outputs", "POST " SESSION "/ops/topk?format=npy", "{'x': 'x', 'k': 1}", 406,
         PROBLEM(not_acceptable, "2")},
        {"errors are JSON", "GET " SESSION "/tensors/y?format=npy", NULL, 404, PROBLEM(not_found, "")},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
}

static void a_bad_upload_changes_nothing(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"the old one", "PUT " X, "[7]", 201},
        {"no body", "PUT " X, "", 400},
        {"broken", "PUT " X, "[1, 2", 400},
        {"ragged", "PUT " X, "[[1], [2, 3]]", 400},
        {"null", "PUT " X, "[1, null]", 400, PROBLEM(invalid_request, "null")},
        {"unfilled", "PUT " X, TENSOR(int8, "[2,2]", "[1,2,3]"), 400},
        {"rank 9", "PUT " X, "[[[[[[[[[1]]]]]]]]]", 400},
        {"an unknown dtype", "PUT " X, TENSOR(float, "[]", "1"), 400, PROBLEM(invalid_request, "float32")},
        {"a fraction", "PUT " X, TENSOR(int32, "[]", "1.5"), 422, PROBLEM(invalid_argument, "1.5")},
        {"past uint8", "PUT " X, TENSOR(uint8, "[]", "300"), 422, PROBLEM(invalid_argument, "300")},
        {"past float32", "PUT " X, "[1e39]", 422, PROBLEM(invalid_argument, "1e+39")},
        {"ids as floats", "PUT " X, "[16777217]", 422, PROBLEM(dtype_mismatch, "dtype")},
        {"raw, undescribed", "PUT " X, "abcd", 400, PROBLEM(invalid_request, "?dtype="), AS_RAW},
        {"raw, short", "PUT " X "?dtype=int32&shape=2", "abcd", 400, PROBLEM(invalid_request, "need 8"),
         AS_RAW},
        {"raw, overflowing", "PUT " X "?dtype=int8&shape=4294967296,4294967296", "abcd", 400, NULL, AS_RAW},
        {"a form", "PUT " X, "[1]", 415, PROBLEM(unsupported_media_type, "-T"),
         "Content-Type: multipart/form-data"},
        {"compressed", "PUT " X, "[1]", 415, NULL, "Content-Encoding: gzip"},
        {"not npy", "PUT " X, "[1, 2, 3, 4, 5, 6]", 400, NULL, "Content-Type: application/x-npy"},
    };
    static const char zeros[16];
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
    upload("PUT " X, npy_file(1, "<f4", false, "(3,)", zeros, 8), CHUNKED, 400,
           PROBLEM(invalid_request, "4 bytes short"));
    upload("PUT " X, npy_file(1, "<f4", false, "(3,)", zeros, 16), CHUNKED, 400,
           PROBLEM(invalid_request, "more data"));
    upload("PUT " X, npy_file(1, "<U2", false, "(2,)", zeros, 16), NULL, 400, PROBLEM(invalid_request, "U2"));
    upload("PUT " SESSION "/tensors", npy_file(1, "<f4", false, "(4,)", zeros, 16), NULL, 415, NULL);
    upload("PUT " SESSION "/tensors",
           safetensors_file("{'x': {'dtype': 'U8', 'shape': [8], 'data_offsets': [0, 8]},"
                            " 'y': {'dtype': 'U8', 'shape': [8], 'data_offsets': [8, 16]}}",
                            zeros, 12),
           CHUNKED, 400, PROBLEM(invalid_request, "short of `y`"));
    EXCHANGE("unchanged", "GET " X, NULL, 200, TENSOR(float32, "[1]", "[7.0]"));
    AWAIT(memory_used() == 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_dtype_goes_from_every_format_to_every_other),
        DAEMON_TEST(json_is_read_in_all_its_forms),
        DAEMON_TEST(large_tensors_stream_both_ways),
        DAEMON_TEST(a_session_goes_through_safetensors_into_another),
        DAEMON_TEST(the_reply_has_the_format_that_was_asked_for),
        DAEMON_TEST(a_bad_upload_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
