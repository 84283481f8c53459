#include "kernels/cpu/tile.h"

#include <string.h>

/* A position among some of a kernel's axes. The outermost has no end, since a batch lengthens it. */
struct cursor {
    const int64_t *dim, *stride;
    int last;
    int64_t index[KERNEL_RANK], offset;
};

/* Values that are evenly spaced in memory. */
struct run_of_values {
    int64_t at, count; /* in the tile's array */
    int64_t offset, stride;
    int64_t gap; /* between them in the array */
};

enum {
    SHORT_RUN = 8, /* up to which it is quicker to go across runs than along each */
    STAGED = 256,  /* halves that are converted at a time, where they or their places are apart */
};

typedef void run_visitor(void *context, struct run_of_values run);

static void cursor_seek(struct cursor *cursor, const int64_t *dim, const int64_t *stride, int rank,
                        int64_t position) {
    cursor->dim = dim;
    cursor->stride = stride;
    cursor->last = rank - 1;
    cursor->offset = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        cursor->index[axis] = axis ? position % dim[axis] : position;
        cursor->offset += cursor->index[axis] * stride[axis];
        if (axis) position /= dim[axis];
    }
}

static int64_t cursor_room(const struct cursor *cursor) {
    return cursor->last ? cursor->dim[cursor->last] - cursor->index[cursor->last] : INT64_MAX;
}

static void cursor_advance_axis(struct cursor *cursor, int axis, int64_t steps) {
    for (; axis >= 0; axis--, steps = 1) {
        cursor->index[axis] += steps;
        cursor->offset += steps * cursor->stride[axis];
        if (!axis || cursor->index[axis] < cursor->dim[axis]) return;
        cursor->index[axis] = 0;
        cursor->offset -= cursor->dim[axis] * cursor->stride[axis];
    }
}

static void cursor_advance(struct cursor *cursor, int64_t steps) {
    cursor_advance_axis(cursor, cursor->last, steps);
}

/* A value for each row. Whole runs of a short last axis are taken across, along the axis before it. */
static inline void visit_rows(struct cursor *row, int64_t rows, int64_t origin, run_visitor *visit,
                              void *context) {
    int last = row->last;
    int64_t width = row->dim[last];
    for (int64_t done = 0, count; done < rows; done += count) {
        int64_t lines = last && width <= SHORT_RUN && !row->index[last] ? (rows - done) / width : 0;
        if (last > 1) lines = LESSER(lines, row->dim[last - 1] - row->index[last - 1]);
        if (lines > width && row->stride[last - 1] != width * row->stride[last]) {
            for (int64_t i = 0; i < width; i++)
                visit(context,
                      (struct run_of_values){done + i, lines, origin + row->offset + i * row->stride[last],
                                             row->stride[last - 1], width});
            cursor_advance_axis(row, last - 1, lines);
            count = lines * width;
        } else if (lines > 1 && row->stride[last - 1] == width * row->stride[last]) {
            count = lines * width;
            visit(context, (struct run_of_values){done, count, origin + row->offset, row->stride[last], 1});
            cursor_advance_axis(row, last - 1, lines);
        } else {
            count = LESSER(cursor_room(row), rows - done);
            visit(context, (struct run_of_values){done, count, origin + row->offset, row->stride[last], 1});
            cursor_advance(row, count);
        }
    }
}

static inline void visit_runs(const struct tile *tile, const struct access *access, bool full,
                              run_visitor *visit, void *context) {
    const struct kernel *kernel = tile->kernel;
    int row_rank = kernel->row_rank, reduced_rank = full ? kernel->rank - row_rank : 0;
    int64_t length = full ? tile->length : 1, last_stride = access->stride[kernel->rank - 1];
    struct cursor row, along;
    cursor_seek(&row, kernel->dim, access->stride, row_rank, tile->first_row);
    cursor_seek(&along, kernel->dim + row_rank, access->stride + row_rank, reduced_rank, tile->first);
    bool rows_adjoin = reduced_rank == 1 && access->stride[row_rank - 1] == length * last_stride;
    if (length == 1) {
        visit_rows(&row, tile->rows, along.offset, visit, context);
        return;
    }
    if (rows_adjoin || (reduced_rank == 1 && length <= SHORT_RUN && kernel->dim[row_rank - 1] > length)) {
        for (int64_t done = 0, rows; done < tile->rows; done += rows, cursor_advance(&row, rows)) {
            int64_t offset = row.offset + along.offset;
            rows = LESSER(cursor_room(&row), tile->rows - done);
            if (rows_adjoin)
                visit(context, (struct run_of_values){done * length, rows * length, offset, last_stride, 1});
            for (int64_t i = 0; !rows_adjoin && i < length; i++)
                visit(context, (struct run_of_values){done * length + i, rows, offset + i * last_stride,
                                                      access->stride[row_rank - 1], length});
        }
        return;
    }
    for (int64_t nth = 0; nth < tile->rows; nth++, cursor_advance(&row, 1)) {
        if (nth) cursor_seek(&along, along.dim, along.stride, reduced_rank, tile->first);
        for (int64_t done = 0, count; done < length; done += count, cursor_advance(&along, count)) {
            count = LESSER(cursor_room(&along), length - done);
            visit(context, (struct run_of_values){nth * length + done, count, row.offset + along.offset,
                                                  last_stride, 1});
        }
    }
}

#define COPY_STRIDED(type)                                                       \
    if (!from_stride && to_stride == 1) {                                        \
        type value = *(const type *)from;                                        \
        for (int64_t i = 0; i < count; i++) ((type *)to)[i] = value;             \
    } else {                                                                     \
        for (int64_t i = 0; i < count; i++)                                      \
            ((type *)to)[i * to_stride] = ((const type *)from)[i * from_stride]; \
    }                                                                            \
    break

void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                  size_t size) {
    switch (to_stride == 1 && from_stride == 1 ? 0 : size) {
    case 1: COPY_STRIDED(uint8_t);
    case 2: COPY_STRIDED(uint16_t);
    case 4: COPY_STRIDED(uint32_t);
    case 8: COPY_STRIDED(uint64_t);
    case 16: COPY_STRIDED(double _Complex);
    default: memcpy(to, from, (size_t)count * size);
    }
}

struct transfer {
    char *memory, *array;
    int64_t size;
    map_loop *convert; /* for a half type */
    int64_t total;     /* of the values, if the memory itself could stand for the array */
};

static void widen_apart(const struct transfer *t, struct run_of_values run) {
    uint16_t halves[STAGED];
    float wide[STAGED];
    for (int64_t done = 0, count; done < run.count; done += count) {
        float *to = (float *)t->array + run.at + done * run.gap;
        count = LESSER(run.count - done, STAGED);
        copy_strided((char *)halves, 1, t->memory + (run.offset + done * run.stride) * t->size, run.stride,
                     count, sizeof *halves);
        t->convert((size_t)count, run.gap == 1 ? to : wide, halves, halves, halves);
        if (run.gap != 1) copy_strided((char *)to, run.gap, (char *)wide, 1, count, sizeof *wide);
    }
}

static void load_run(void *context, struct run_of_values run) {
    struct transfer *t = context;
    char *from = t->memory + run.offset * t->size;
    if (t->convert && run.stride == 1 && run.gap == 1)
        t->convert((size_t)run.count, (float *)t->array + run.at, from, from, from);
    else if (t->convert)
        widen_apart(t, run);
    else if (run.stride == 1 && run.count == t->total)
        t->array = from;
    else
        copy_strided(t->array + run.at * t->size, run.gap, from, run.stride, run.count, (size_t)t->size);
}

const void *tile_load(const struct tile *tile, const struct access *access, bool full, enum dtype dtype,
                      const char *base, void *array) {
    int64_t total = tile->rows * (full ? tile->length : 1);
    struct transfer t = {(char *)base, array, (int64_t)dtype_size(dtype), tile->loops->widen[dtype],
                         total % LOOP_LANES ? -1 : total};
    visit_runs(tile, access, full, load_run, &t);
    return t.array;
}

static void narrow_apart(const struct transfer *t, struct run_of_values run) {
    uint16_t halves[STAGED];
    float wide[STAGED];
    for (int64_t done = 0, count; done < run.count; done += count) {
        count = LESSER(run.count - done, STAGED);
        copy_strided((char *)wide, 1, (char *)((float *)t->array + run.at + done * run.gap), run.gap, count,
                     sizeof *wide);
        t->convert((size_t)count, halves, wide, wide, wide);
        copy_strided(t->memory + (run.offset + done * run.stride) * t->size, run.stride, (char *)halves, 1,
                     count, sizeof *halves);
    }
}

static void store_run(void *context, struct run_of_values run) {
    const struct transfer *t = context;
    char *to = t->memory + run.offset * t->size;
    const float *wide = (const float *)t->array;
    if (!t->convert)
        copy_strided(to, run.stride, t->array + run.at * t->size, run.gap, run.count, (size_t)t->size);
    else if (run.stride == 1 && run.gap == 1)
        t->convert((size_t)run.count, to, wide + run.at, wide, wide);
    else
        narrow_apart(t, run);
}

void tile_store(const struct tile *tile, const struct access *access, bool full, enum dtype dtype, void *base,
                const void *values) {
    struct transfer t = {base, (char *)values, (int64_t)dtype_size(dtype), tile->loops->narrow[dtype]};
    visit_runs(tile, access, full, store_run, &t);
}

struct listing {
    int64_t origin, *offsets;
};

static void list_run(void *context, struct run_of_values run) {
    const struct listing *listing = context;
    int64_t first = listing->origin + run.offset, *out = listing->offsets + run.at;
    for (int64_t i = 0; i < run.count; i++) out[i * run.gap] = first + i * run.stride;
}

void tile_offsets(const struct tile *tile, const struct access *access, bool full, int64_t origin,
                  int64_t *offsets) {
    visit_runs(tile, access, full, list_run, &(struct listing){origin, offsets});
}
