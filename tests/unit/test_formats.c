/* The headers of npy and safetensors files. */
#include "proto/npy.h"
#include "proto/safetensors.h"
#include "tests/support/testing.h"

static bool read_npy(const struct text *file, struct npy_header *header, struct error *err) {
    size_t size;
    if (!npy_header_size(file->data, &size, err)) return false;
    assert_int_equal(size, file->length);
    return npy_header_read(file->data, size, header, err);
}

#define DICT(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static void npy_headers_are_read(void **state) {
    (void)state;
    static const struct {
        const char *label;
        char version;
        const char *dict, *want; /* or words of the refusal */
    } rows[] = {
        {"a matrix", 1, DICT("'<f4'", "False", "(2, 3)"), "float32 [2,3]"},
        {"rank 0", 2, DICT("'|b1'", "False", "()"), "bool []"},
        {"the other orders", 3, DICT("'>u8'", "True", "(0,)"), "uint64 [0], big-endian, Fortran"},
        {"Python 2", 1, DICT("'<i2'", "False", "(3L, 4L)"), "int16 [3,4]"},
        {"another writer", 1, "{\"shape\":(5,),\"fortran_order\":False,\"descr\":\"<f2\"}", "float16 [5]"},
        {"no byte order", 1, DICT("'i8'", "False", "()"), "int64 []"},
        {"a dtype's name", 1, DICT("'float32'", "False", "()"), "float32 []"},
        {"a letter", 1, DICT("'>d'", "False", "()"), "float64 [], big-endian"},
        {"a later version", 4, DICT("'<f4'", "False", "()"), "is not 1, 2 or 3"},
        {"long complex numbers", 1, DICT("'<c32'", "False", "(1,)"), "complex numbers"},
        {"long doubles", 1, DICT("'<f16'", "False", "(1,)"), "is not bool, an integer or a float"},
        {"records", 1, DICT("[('a', '<f4')]", "False", "(1,)"), "structured"},
        {"a descr that breaks off", 1, "{'descr': '<f4", "must be a string"},
        {"a negative extent", 1, DICT("'<f4'", "False", "(-1,)"), "is not a shape"},
        {"rank 9", 1, DICT("'<f4'", "False", "(1,1,1,1,1,1,1,1,1)"), "is not a shape"},
        {"an extent that overflows", 1, DICT("'<f4'", "False", "(18446744073709551617,)"), "2^56"},
        {"a dict that breaks off", 1, "{'descr': '<f4', 'fortran_order': False, 'shape", "must hold"},
    };
    EACH_ROW (row, rows) {
        struct text file = {0}, got = {0};
        uint32_t length = (uint32_t)strlen(row->dict);
        text_printf(&file, "\x93NUMPY%c%c", row->version, 0);
        text_append(&file, &length, row->version == 1 ? 2 : 4);
        text_put(&file, row->dict);
        struct npy_header header;
        struct error err;
        if (read_npy(&file, &header, &err)) {
            text_printf(&got, "%s %s%s%s", dtype_name(header.type.dtype), SHAPE_TEXT(&header.type.shape),
                        header.big_endian ? ", big-endian" : "", header.fortran_order ? ", Fortran" : "");
            EXPECT_TEXT(row->label, got.data, row->want);
        } else if (err.code != ERR_INVALID_REQUEST || !strstr(err.message, row->want)) {
            fail_msg("%s: %s", row->label, err.message);
        }
        text_clear(&file);
        text_clear(&got);
    }
}

static void npy_headers_are_written_aligned(void **state) {
    (void)state;
    static const struct {
        struct tensor_type type;
        const char *dict;
    } rows[] = {
        {{DT_F64}, "{'descr': '<f8', 'fortran_order': False, 'shape': (), }"},
        {{DT_BOOL, {1, {5}}}, "{'descr': '|b1', 'fortran_order': False, 'shape': (5,), }"},
        {{DT_I32, {2, {0, 5000000000}}},
         "{'descr': '<i4', 'fortran_order': False, 'shape': (0, 5000000000), }"},
    };
    EACH_ROW (row, rows) {
        struct text file = {0};
        struct npy_header header;
        npy_header_write(&file, &row->type);
        EXPECT(row->dict, file.length % 64 == 0 && file.data[file.length - 1] == '\n' &&
                              !strncmp(file.data + 10, row->dict, strlen(row->dict)));
        EXPECT(row->dict, read_npy(&file, &header, &(struct error){0}) &&
                              shape_equal(&header.type.shape, &row->type.shape));
        text_clear(&file);
    }
}

/* Lists the entries, or gives the refusal. */
static bool read_safetensors(const struct text *file, struct text *out) {
    struct safetensors_header header = {0};
    struct error err;
    size_t size;
    bool ok = safetensors_header_size(file->data, &size, &err) &&
              safetensors_header_read(file->data, size, NULL, &header, &err);
    for (const struct safetensors_entry *entry = header.entries; ok && entry < header.entries + header.count;
         entry++)
        text_printf(out, "%s %s %s at %zu; ", entry->name, dtype_name(entry->type.dtype),
                    SHAPE_TEXT(&entry->type.shape), entry->offset);
    if (ok)
        text_printf(out, "%zu bytes, %zu notes", header.data_bytes, json_object_size(header.metadata));
    else
        text_put(out, err.message);
    safetensors_header_clear(&header);
    return ok;
}

#define ENTRY(name, dtype, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static void safetensors_headers_are_read(void **state) {
    (void)state;
    static const struct {
        const char *label, *json, *want; /* or words of the refusal */
    } rows[] = {
        {"no tensors", "{}", "0 bytes, 0 notes"},
        {"in the order of their data",
         "{" ENTRY("b", "BF16", "[]",
                   "[8,10]") "," ENTRY("e", "U8", "[0]", "[8,8]") "," ENTRY("a", "F32", "[2]", "[0,8]") "}  ",
         "a float32 [2] at 0; e uint8 [0] at 8; b bfloat16 [] at 8; 10 bytes, 0 notes"},
        {"a gap", "{" ENTRY("a", "U8", "[1]", "[1,2]") "}", "leaves a gap"},
        {"an overlap", "{" ENTRY("a", "U8", "[2]", "[0,2]") "," ENTRY("b", "U8", "[1]", "[1,2]") "}",
         "overlaps"},
        {"offsets against the shape", "{" ENTRY("a", "F32", "[2]", "[0,4]") "}", "8 bytes apart"},
        {"a dtype that we lack", "{" ENTRY("a", "F6_E2M3", "[4]", "[0,3]") "}", "F6_E2M3"},
        {"any name", "{" ENTRY("a b", "U8", "[1]", "[0,1]") "}", "a b uint8 [1] at 0; 1 bytes, 0 notes"},
        {"a name twice", "{" ENTRY("a", "U8", "[1]", "[0,1]") "," ENTRY("a", "U8", "[1]", "[1,2]") "}",
         "duplicate"},
        {"no object", "[1]", "not a safetensors file"},
    };
    EACH_ROW (row, rows) {
        struct text file = {0}, got = {0};
        uint64_t length = strlen(row->json);
        text_append(&file, &length, sizeof length);
        text_put(&file, row->json);
        if (read_safetensors(&file, &got) || !strstr(got.data, row->want))
            EXPECT_TEXT(row->label, got.data, row->want);
        text_clear(&file);
        text_clear(&got);
    }
    struct error err;
    assert_false(safetensors_header_size("\0\0\0\x10\0\0\0\0{", &(size_t){0}, &err));
    assert_int_equal(err.code, ERR_TOO_LARGE);
}

static void safetensors_headers_are_written_aligned(void **state) {
    (void)state;
    struct safetensors_entry entries[] = {{"fc1.weight", {DT_F16, {2, {2, 3}}}}, {"n", {DT_I64}}};
    struct text file = {0}, got = {0};
    safetensors_place_in_order(entries, COUNT(entries));
    safetensors_header_write(&file, entries, COUNT(entries), "{\"by\":\"a test\"}");
    assert_int_equal(file.length % 8, 0);
    read_safetensors(&file, &got);
    assert_string_equal(got.data, "fc1.weight float16 [2,3] at 0; n int64 [] at 12; 20 bytes, 1 notes");
    text_clear(&file);
    text_clear(&got);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npy_headers_are_read),
        cmocka_unit_test(npy_headers_are_written_aligned),
        cmocka_unit_test(safetensors_headers_are_read),
        cmocka_unit_test(safetensors_headers_are_written_aligned),
    };
    document_setup();
    return cmocka_run_group_tests_name("formats", tests, NULL, NULL);
}
