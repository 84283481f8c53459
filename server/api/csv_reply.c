#include "server/api/csv_reply.h"

#include "proto/csv_matrix.h"

enum { WINDOW = 1 << 16 }; /* elements */

static bool write_tensor(struct request *req, struct text *out, const struct shown_tensor *item) {
    const struct shape *shape = &item->type.shape;
    size_t count = (size_t)shape_count(shape), size = dtype_size(item->type.dtype);
    char *window = request_array(req, LESSER(count, WINDOW), size);
    if (!window) return false;
    for (size_t first = 0; first < count; first += WINDOW) {
        size_t part = LESSER(count - first, WINDOW), before = out->capacity;
        if (first && !request_goes_on(req)) return false;
        if (!item->elements &&
            !tensor_read(item->tensor, item->offset + first * size, window, part * size, &req->err))
            return false;
        csv_matrix_write(out, item->type.dtype, item->elements ? item->elements + first * size : window,
                         first, part, shape->rank == 2 ? (size_t)shape->dim[1] : 1);
        if (!request_charge(req, out->capacity - before))
            return error_prefix(&req->err, "unlike npy, CSV is made in host memory"), false;
    }
    return true;
}

bool csv_reply(struct request *req, unsigned status, const struct bundle *bundle) {
    const struct shown_tensor *item = bundle->items;
    struct text out = {0};
    while (!item->with_data) item++;
    if (!write_tensor(req, &out, item)) return text_clear(&out), true;
    return reply_take_text(req, status, format_table[FORMAT_CSV].media_type, &out);
}
