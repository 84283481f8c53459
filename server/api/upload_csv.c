/* An upload in CSV. Like JSON, it is read on the host before its tensor is created. */
#include "server/api/upload.h"

#include <stdlib.h>
#include <string.h>

static bool read_skip(struct request *req, int64_t *skip) {
    const char *text = req->query[QUERY_SKIP];
    *skip = text ? strtoll(text, NULL, 10) : CSV_SKIP_HEADINGS;
    return !text || (*text && !text[strspn(text, "0123456789")]) ||
           error_set(&req->err, ERR_INVALID_REQUEST, "skip must be a number of rows, not '%.40s'", text);
}

static bool goes_on(void *req) {
    return request_goes_on(req);
}

bool upload_read_csv(struct request *req) {
    struct upload *up = req->state;
    struct csv_options options = {
        {upload_stored_dtype(req, up, up->dtype)}, .meter = request_meter(req), goes_on, req};
    if (options.as.dtype == DT_NONE) options.as = (struct reading){upload_default_float(req), true};
    if (dtype_is_complex(options.as.dtype))
        return !error_set(&req->err, ERR_DTYPE,
                          "csv holds no complex numbers; upload their parts, and join them with complex");
    if (!read_skip(req, &options.skip) || !upload_expect(req, up, 1) ||
        !csv_matrix_read(req->body.length ? req->body.data : "", req->body.length, &options, &up->csv,
                         &req->err))
        return true;
    up->bindings->name = req->name;
    *up->wanted = (struct wanted_tensor){up->csv.type, .elements = up->csv.elements};
    up->fill = upload_write_elements;
    return upload_create(req);
}
