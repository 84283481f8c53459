/* Runs a fused kernel tile by tile, so that its intermediate values stay in cache. */
#include "kernels/cpu/steps.h"
#include "kernels/cpu/tile.h"
#include "kernels/formulas/integer.h"

#include <assert.h>

enum { TILE_ELEMENTS = 2048, FEWEST_COLUMNS = 16 };
enum { LIGHT_INSTRUCTIONS = 6 }; /* a kernel with more is worth sharing at fewer elements */

struct launch {
    const struct cpu_context *cpu;
    const struct kernel *kernel;
    int64_t rows, tile_rows, tile_length;
    size_t element_bytes; /* that each array has room for */
};

/* What one thread knows of an instruction. */
struct instruction_state {
    const void *values;
    char *array, *base;
    size_t array_offset;
    size_t sums_offset; /* of a scan's sum so far, for each row */
    int last_reader;
    uint64_t rounds;   /* a bit for each pass over a long row that needs it */
    bool invariant;    /* the same in every tile */
    bool deferred;     /* it is left to a sum that follows, which widens and squares as it goes */
    reduce_loop *fold; /* of a reduction */
};

struct machine {
    struct tile tile;
    struct watch watch;
    struct instruction_state *states;
    char *arrays;
    int64_t *spare[2]; /* two more arrays */
    int64_t chunk;
    bool first_stretch;
    int64_t ranked;
    struct ranked {
        uint64_t key;
        int64_t position;
    } top[MAX_STREAMED_TOP];
};

static void gather(const struct machine *m, const struct instruction *instruction,
                   struct instruction_state *state, int64_t count) {
    const struct access *access = &m->tile.kernel->accesses[instruction->access];
    const int64_t *indices = m->states[instruction->arg[0]].values, *offsets = m->spare[0];
    map_loop *widen = m->tile.loops->widen[instruction->dtype];
    void *out = widen ? (void *)m->spare[1] : state->array;
#define GATHER(type)                                                                            \
    for (int64_t i = 0; i < count; i++)                                                         \
        ((type *)out)[i] = ((const type *)state->base)[offsets[i] + indices[i] * access->step]; \
    break
    switch (dtype_size(instruction->dtype)) {
    case 1: GATHER(uint8_t);
    case 2: GATHER(uint16_t);
    case 4: GATHER(uint32_t);
    case 8: GATHER(uint64_t);
    default: GATHER(double _Complex);
    }
    if (widen) widen((size_t)count, state->array, out, out, out);
}

static void search(const struct machine *m, const struct instruction *instruction,
                   struct instruction_state *state, int64_t count) {
    const uint64_t *wanted = m->states[instruction->arg[0]].values;
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)state->array)[i] =
            count_at_most((const uint64_t *)state->base + m->spare[0][i],
                          m->tile.kernel->accesses[instruction->access].step, wanted[i]);
}

static void check(const struct machine *m, const struct instruction *instruction,
                  struct instruction_state *state, int64_t count) {
    const uint8_t *holds = m->states[instruction->arg[1]].values;
    size_t size = dtype_size(instruction->dtype);
    memcpy(state->array, m->states[instruction->arg[0]].values, (size_t)count * size);
    for (int64_t i = 0; i < count; i++) {
        if (holds[i]) continue;
        char *element = state->array + (size_t)i * size;
        _Atomic uint64_t *slot = (_Atomic uint64_t *)state->base + m->spare[0][i];
        uint64_t word =
                     fault_word(instruction->bits, (int64_t)number_load(instruction->dtype, element).whole),
                 seen = *slot;
        while (seen < word && !atomic_compare_exchange_weak(slot, &seen, word)) {
        }
        memset(element, 0, size);
    }
}

static void reduce(struct machine *m, const struct instruction *instruction,
                   struct instruction_state *state) {
    const struct loops *loops = m->tile.loops;
    size_t rows = (size_t)m->tile.rows;
    const struct instruction_state *terms = &m->states[instruction->arg[0]];
    const void *part = terms->values;
    if (m->tile.length > 1 || terms->deferred) {
        state->fold(rows, (size_t)m->tile.length, m->spare[0], part);
        part = m->spare[0];
    }
    if (!m->first_stretch) {
        loops->map[instruction->formula][instruction->dtype](ROUND_UP(rows, LOOP_LANES), m->spare[1],
                                                             state->array, part, part);
        part = m->spare[1];
    }
    memcpy(state->array, part, rows * dtype_size(instruction->dtype));
}

static void scan(const struct machine *m, const struct instruction *instruction,
                 struct instruction_state *state) {
    const void *terms = m->states[instruction->arg[0]].values;
#define SCAN(type, Sum)                                                                                    \
    for (int64_t row = 0, i = 0, end = m->tile.length; row < m->tile.rows; row++, end += m->tile.length) { \
        Sum sum = m->first_stretch ? -(Sum)0 : ((Sum *)sums)[row];                                         \
        for (; i < end; i++) ((type *)state->array)[i] = (type)(sum += ((const type *)terms)[i]);          \
        ((Sum *)sums)[row] = sum;                                                                          \
    }                                                                                                      \
    break
    void *sums = m->arrays + state->sums_offset;
    switch (instruction->dtype) {
    case DT_F32: SCAN(float, double);
    case DT_F64: SCAN(double, long double);
    default: SCAN(uint64_t, uint64_t);
    }
}

/* The tile has one row. Positions only rise, so a key that equals the worst kept stays out. */
static void rank_keys(struct machine *m, const struct instruction *instruction) {
    const struct kernel *kernel = m->tile.kernel;
    const void *keys = m->states[instruction->arg[0]].values;
    bool narrow = kernel->instructions[instruction->arg[0]].dtype == DT_U32;
    if (m->first_stretch) m->ranked = 0;
    for (int64_t i = 0; i < m->tile.length; i++) {
        uint64_t key = narrow ? ((const uint32_t *)keys)[i] : ((const uint64_t *)keys)[i];
        if (m->ranked == kernel->k && key >= m->top[kernel->k - 1].key) continue;
        m->ranked += m->ranked < kernel->k;
        int64_t at = m->ranked - 1;
        for (; at && m->top[at - 1].key > key; at--) m->top[at] = m->top[at - 1];
        m->top[at] = (struct ranked){key, m->tile.first + i};
    }
}

static void store_ranked(struct machine *m) {
    const struct kernel *kernel = m->tile.kernel;
    int last = kernel->instruction_count - 1;
    const struct access *access = &kernel->accesses[kernel->instructions[last].access];
    int64_t offset;
    tile_offsets(&m->tile, access, false, m->chunk * access->step, &offset);
    for (int64_t i = 0; i < kernel->k; i++)
        ((int64_t *)m->states[last].base)[offset + i] = m->top[i].position;
}

static void spread(const struct tile *tile, char *array, const char *row_values, size_t size) {
    assert(row_values);
    if (tile->length == 1)
        memcpy(array, row_values, (size_t)tile->rows * size);
    else
        tile->loops->spread[size]((size_t)tile->rows, (size_t)tile->length, array, row_values);
}

static void execute_access(struct machine *m, const struct instruction *instruction,
                           struct instruction_state *state, int64_t count) {
    const struct tile *tile = &m->tile;
    const struct access *access = &tile->kernel->accesses[instruction->access];
    bool full = instruction->full;
    switch (instruction->code) {
    case DO_LOAD:
        state->values = tile_load(tile, access, full, instruction->dtype, state->base, state->array);
        return;
    case DO_STORE:
        tile_store(tile, access, full, instruction->dtype,
                   state->base + m->chunk * access->step * (int64_t)dtype_size(instruction->dtype),
                   m->states[instruction->arg[0]].values);
        return;
    case DO_POSITION: tile_offsets(tile, access, full, access->offset, (int64_t *)state->array); return;
    case DO_TOP: rank_keys(m, instruction); return;
    default: tile_offsets(tile, access, full, 0, m->spare[0]);
    }
    (instruction->code == DO_GATHER   ? gather
     : instruction->code == DO_SEARCH ? search
                                      : check)(m, instruction, state, count);
}

static void execute(struct machine *m, int index) {
    const struct tile *tile = &m->tile;
    const struct instruction *instruction = &tile->kernel->instructions[index];
    struct instruction_state *state = &m->states[index];
    int64_t count = tile->rows * (instruction->full ? tile->length : 1);
    size_t size = dtype_size(dtype_widened(instruction->dtype));
    const void *args[FORMULA_ARITY] = {0};
    for (int i = 0; i < FORMULA_ARITY && instruction->arg[0] >= 0; i++)
        args[i] = m->states[instruction->arg[instruction->arg[i] < 0 ? 0 : i]].values;
    map_loop *loop;
    state->values = state->deferred ? args[0] : state->array;
    if (state->deferred) return;
    switch (instruction->code) {
    case DO_MAP:
        loop = tile->loops->map[instruction->formula][instruction_operand_dtype(tile->kernel, instruction)];
        break;
    case DO_CAST:
        loop = tile->loops->cast[instruction_operand_dtype(tile->kernel, instruction)][instruction->dtype];
        break;
    case DO_ROUND: loop = tile->loops->round[instruction->dtype]; break;
    case DO_CONSTANT: copy_strided(state->array, 1, (const char *)&instruction->bits, 0, count, size); return;
    case DO_SPREAD: spread(tile, state->array, args[0], size); return;
    case DO_REDUCE: reduce(m, instruction, state); return;
    case DO_SCAN: scan(m, instruction, state); return;
    default: execute_access(m, instruction, state, count); return;
    }
    loop(ROUND_UP((size_t)count, LOOP_LANES), state->array, args[0], args[1], args[2]);
}

/* The instructions for whole rows that can run once so many rounds are done. */
static void run_row_work(struct machine *m, int depth) {
    for (int i = 0; i < m->tile.kernel->instruction_count; i++) {
        const struct instruction *instruction = &m->tile.kernel->instructions[i];
        if (!m->states[i].invariant && !instruction_in_loop(instruction) && instruction->depth == depth)
            execute(m, i);
    }
}

static bool run_round(struct machine *m, int round, int64_t first, int64_t end, int64_t tile_length) {
    for (m->tile.first = first; m->tile.first < end; m->tile.first += tile_length) {
        m->first_stretch = m->tile.first == first;
        m->tile.length = LESSER(tile_length, end - m->tile.first);
        if (!watch_allows(&m->watch, m->tile.rows * m->tile.length)) return false;
        for (int i = 0; i < m->tile.kernel->instruction_count; i++)
            if (m->states[i].rounds >> round & 1) execute(m, i);
    }
    return true;
}

static bool run_chunk(struct machine *m, int64_t tile_length) {
    const struct kernel *kernel = m->tile.kernel;
    int64_t first = m->chunk * kernel->chunk,
            end = m->chunk == kernel->chunks - 1 ? kernel->extent : first + kernel->chunk;
    m->first_stretch = true;
    m->tile.first = first;
    m->tile.length = end - first;
    if (m->tile.length <= tile_length) {
        if (!watch_allows(&m->watch, m->tile.rows * m->tile.length)) return false;
        for (int i = 0; i < kernel->instruction_count; i++)
            if (!m->states[i].invariant) execute(m, i);
    } else {
        run_row_work(m, 0);
        for (int round = 0, rounds = kernel_rounds(kernel); round < rounds; round++) {
            if (!run_round(m, round, first, end, tile_length)) return false;
            run_row_work(m, round + 1);
        }
    }
    if (kernel->k) store_ranked(m);
    return true;
}

static bool is_invariant(const struct kernel *kernel, const struct instruction_state *states,
                         const struct instruction *instruction) {
    enum instruction_code code = instruction->code;
    bool same = code == DO_CONSTANT || code == DO_LOAD || code == DO_MAP || code == DO_CAST ||
                code == DO_ROUND || code == DO_SPREAD;
    for (int axis = 0; code == DO_LOAD && axis < kernel->rank; axis++)
        same &= !kernel->accesses[instruction->access].stride[axis];
    for (int i = 0; i < FORMULA_ARITY && instruction->arg[i] >= 0; i++)
        same &= states[instruction->arg[i]].invariant;
    return same;
}

/* Whether an instruction's only reader is the next, so that what it reads in turn is still there then. */
static bool feeds_next(const struct kernel *kernel, const struct instruction_state *states, int index) {
    return index >= 0 && states[index].last_reader == index + 1 && kernel->instructions[index].full;
}

static void choose_fold(const struct launch *launch, struct instruction_state *states, int index) {
    const struct kernel *kernel = launch->kernel;
    const struct instruction *reduction = &kernel->instructions[index], *term = reduction - 1;
    const struct loops *loops = launch->cpu->loops;
    states[index].fold = loops->reduce[reduction->formula][reduction->dtype];
    if (reduction->formula != F_ADD || reduction->dtype != DT_F64 || launch->tile_length == 1 ||
        !feeds_next(kernel, states, index - 1))
        return;
    bool squares = term->code == DO_MAP && term->formula == F_SQUARE && feeds_next(kernel, states, index - 2);
    const struct instruction *cast = term - squares;
    if (cast->code != DO_CAST || instruction_operand_dtype(kernel, cast) != DT_F32) return;
    states[index].fold = squares ? loops->wide_sum_of_squares : loops->widened_sum;
    states[index - 1].deferred = states[index - 1 - squares].deferred = true;
}

/* Gives each instruction its array, and returns their bytes. A tile-sized one serves again after its last
 * reader. */
static size_t share_arrays(const struct launch *launch, struct instruction_state *states, size_t tile_bytes) {
    const struct kernel *kernel = launch->kernel;
    size_t bytes = 2 * tile_bytes,
           row_bytes = ROUND_UP((size_t)launch->tile_rows, LOOP_LANES) * launch->element_bytes;
    for (int i = 0; i < kernel->instruction_count; i++)
        for (int j = 0; j < FORMULA_ARITY && kernel->instructions[i].arg[j] >= 0; j++)
            states[kernel->instructions[i].arg[j]].last_reader = i;
    for (int i = 0; i < kernel->instruction_count; i++)
        if (kernel->instructions[i].code == DO_REDUCE) choose_fold(launch, states, i);
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        states[i].invariant = is_invariant(kernel, states, instruction);
        bool tile_sized = instruction->full || kernel->form == FORM_MAP;
        if (!tile_sized || states[i].invariant) states[i].last_reader = INT32_MAX;
        int dead = 0;
        while (dead < i && states[dead].last_reader >= i) dead++;
        if (dead < i && states[i].last_reader != INT32_MAX) {
            states[i].array_offset = states[dead].array_offset;
            states[dead].last_reader = INT32_MAX;
        } else {
            states[i].array_offset = bytes;
            bytes += tile_sized ? tile_bytes : row_bytes;
        }
        states[i].sums_offset = bytes;
        if (instruction->code == DO_SCAN) bytes += row_bytes / launch->element_bytes * sizeof(long double);
    }
    return bytes;
}

/* What has an effect runs in the first round that it can, and brings along the elements that it needs. */
static void assign_rounds(const struct kernel *kernel, struct instruction_state *states) {
    for (int i = kernel->instruction_count; i--;) {
        const struct instruction *instruction = &kernel->instructions[i];
        if (!instruction_in_loop(instruction) || states[i].invariant)
            states[i].rounds = 0;
        else if (!instruction->full)
            states[i].rounds = (uint64_t)1 << (instruction->depth - 1);
        else if (instruction->code == DO_STORE || instruction->code == DO_CHECK)
            states[i].rounds |= (uint64_t)1 << instruction->depth;
        for (int j = 0; j < FORMULA_ARITY && instruction->arg[j] >= 0; j++)
            states[instruction->arg[j]].rounds |= states[i].rounds;
    }
}

static void start_machine(struct machine *m, const struct launch *launch, char *arrays, size_t tile_bytes) {
    const struct kernel *kernel = launch->kernel;
    m->tile =
        (struct tile){kernel, launch->cpu->loops, .rows = launch->tile_rows, .length = launch->tile_length};
    assign_rounds(kernel, m->states);
    m->watch = (struct watch){launch->cpu->run};
    m->arrays = arrays;
    m->spare[0] = (int64_t *)arrays;
    m->spare[1] = (int64_t *)(arrays + tile_bytes);
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        const struct access *access = instruction->access < 0 ? NULL : &kernel->accesses[instruction->access];
        m->states[i].array = arrays + m->states[i].array_offset;
        if (access && access->buffer >= 0)
            m->states[i].base = run_address(launch->cpu->run, launch->cpu->block, access->buffer) +
                                access->offset * (int64_t)dtype_size(instruction->dtype);
        if (m->states[i].invariant) execute(m, i);
    }
}

static bool run_tiles(void *context, int64_t first, int64_t end) {
    const struct launch *launch = context;
    const struct kernel *kernel = launch->kernel;
    struct machine m;
    size_t tile_bytes =
        ROUND_UP((size_t)(launch->tile_rows * launch->tile_length), LOOP_LANES) * launch->element_bytes;
    m.states = host_zalloc((size_t)kernel->instruction_count, sizeof *m.states);
    char *arrays = m.states ? host_zalloc(share_arrays(launch, m.states, tile_bytes) + 64, 1) : NULL;
    if (arrays) start_machine(&m, launch, arrays + (-(uintptr_t)arrays & 63), tile_bytes);
    bool ok = arrays;
    for (int64_t item = first; ok && item < end; item++) {
        m.chunk = item % kernel->chunks;
        m.tile.first_row = item / kernel->chunks * launch->tile_rows;
        m.tile.rows = LESSER(launch->tile_rows, launch->rows - m.tile.first_row);
        ok = run_chunk(&m, launch->tile_length);
    }
    free(m.states);
    free(arrays);
    return ok;
}

bool cpu_run_kernel(const struct cpu_context *cpu, const struct step *step) {
    const struct kernel *kernel = &step->kernel;
    struct launch launch = {cpu, kernel, kernel->rows * run_requests(cpu->run, step),
                            .element_bytes = sizeof(int64_t)};
    EACH_INSTRUCTION (instruction, kernel)
        launch.element_bytes = GREATER(launch.element_bytes, dtype_size(instruction->dtype));
    bool by_columns = kernel->form == FORM_COLUMNS && kernel->dim[kernel->row_rank - 1] >= FEWEST_COLUMNS;
    launch.tile_length = by_columns ? 1
                         : kernel->form == FORM_RESIDENT && kernel->extent <= RESIDENT_EXTENT
                             ? kernel->extent
                             : LESSER(kernel->chunk, TILE_ELEMENTS);
    launch.tile_rows = kernel->k ? 1 : LESSER(GREATER(TILE_ELEMENTS / launch.tile_length, 1), launch.rows);
    int64_t items = CEIL_DIV(launch.rows, launch.tile_rows) * kernel->chunks;
    int64_t elements = CEIL_DIV(ELEMENTS_PER_THREAD, 1 + kernel->instruction_count / LIGHT_INSTRUCTIONS);
    return pool_run(cpu->pool, items, CEIL_DIV(elements, launch.tile_rows * kernel->chunk), run_tiles,
                    &launch);
}
