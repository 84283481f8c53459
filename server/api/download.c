#include "server/api/download.h"

#include <string.h>

#define DOWNLOAD_BLOCK MIB

struct download {
    const char *header;
    size_t header_length;
    const struct shown_tensor *const *item; /* the one being sent */
    size_t item_starts_at;                  /* in the body */
};

static ssize_t read_download(void *context, uint64_t position, char *out, size_t room) {
    struct download *d = context;
    if (position < d->header_length) {
        room = LESSER(room, d->header_length - position);
        memcpy(out, d->header + position, room);
        return (ssize_t)room;
    }
    while (position - d->item_starts_at >= tensor_type_bytes(&(*d->item)->type))
        d->item_starts_at += tensor_type_bytes(&(*d->item++)->type);
    const struct shown_tensor *item = *d->item;
    size_t within = position - d->item_starts_at;
    struct error err;
    room = LESSER(room, tensor_type_bytes(&item->type) - within);
    if (item->elements)
        memcpy(out, item->elements + within, room);
    else if (!tensor_read(item->tensor, item->offset + within, out, room, &err))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return (ssize_t)room;
}

bool download_take_header(struct request *req, unsigned status, const char *media_type, struct text *header,
                          const struct shown_tensor *const *items, size_t count) {
    size_t total = header->length;
    bool on_host = true;
    for (size_t i = 0; i < count; i++) {
        total += tensor_type_bytes(&items[i]->type);
        on_host &= items[i]->elements != NULL;
    }
    size_t block = LESSER(GREATER(total, 1), DOWNLOAD_BLOCK);
    if (!request_charge(req, block)) return text_clear(header), true;
    if (on_host && total <= block) { /* one buffer goes out in one system call, with the HTTP head */
        for (size_t i = 0; i < count; i++)
            text_append(header, items[i]->elements, tensor_type_bytes(&items[i]->type));
        return reply_take_text(req, status, media_type, header);
    }
    struct download *d = header->failed ? NULL : arena_array(&req->arena, 1, sizeof *d);
    if (d)
        *d = (struct download){arena_string(&req->arena, header->length ? header->data : "", header->length),
                               header->length, items, header->length};
    text_clear(header);
    if (!d || !d->header) return !error_no_memory(&req->err);
    return reply_take_response(req, status, media_type,
                               MHD_create_response_from_callback(total, block, read_download, d, NULL));
}
