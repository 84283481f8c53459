/* A CSV file is refused with its row and column, or gives a matrix that is written and read back the same. */
#include "tests/fuzz/fuzz.h"

#include "proto/csv_matrix.h"

static void check_round_trip(const struct csv_matrix *matrix) {
    const struct tensor_type *type = &matrix->type;
    struct text text = {0};
    struct csv_matrix back;
    struct error err = {0};
    csv_matrix_write(&text, type->dtype, matrix->elements, 0, (size_t)shape_count(&type->shape),
                     (size_t)type->shape.dim[1]);
    struct csv_options options = {{type->dtype}, CSV_SKIP_HEADINGS};
    fuzz_require(csv_matrix_read(text.data, text.length, &options, &back, &err), &err);
    assert(fuzz_same_type(&back.type, type));
    assert(!memcmp(back.elements, matrix->elements, tensor_type_bytes(type)));
    free(back.elements);
    text_clear(&text);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    static const struct csv_options ways[] = {
        {{DT_F32, true}, CSV_SKIP_HEADINGS}, {{DT_F64}, 0}, {{DT_I64}, 1}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        struct csv_matrix matrix;
        struct error err = {0};
        if (csv_matrix_read(bytes, size, &ways[i], &matrix, &err)) {
            check_round_trip(&matrix);
        } else {
            fuzz_check_refusal(&err);
            assert(!strncmp(err.message, "row ", 4));
        }
        free(matrix.elements);
    }
    return 0;
}
