#include "kernels/cuda/launch.h"

#include "kernels/cuda/arguments.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define MOST_BLOCKS ((int64_t)INT32_MAX)
#define SHORT_STEP_SECONDS 200e-6

enum {
    MOST_ARGUMENT_BYTES = 32760,
    PART_BLOCKS = 4096, /* a part has a multiple of this many, so that it still fills the device */
};

/* Arguments in templates/fragment.cuh, whose arrays have a different length for each kernel. */
struct arguments {
    struct launch_head head;
    struct divisor axes[KERNEL_RANK];
    char rest[MOST_ARGUMENT_BYTES - sizeof(struct launch_head) - KERNEL_RANK * sizeof(struct divisor)];
};

static char *block_of(const struct launch *launch, int buffer) {
    enum region region = buffer < 0 ? REGION_SCRATCH : launch->run->plan->buffers.items[buffer].region;
    return region < REGION_SCRATCH ? launch->blocks[region] : NULL;
}

char *launch_address(const struct launch *launch, int buffer) {
    return run_address(launch->run, block_of(launch, buffer), buffer);
}

char *launch_argument(const struct launch *launch, const struct argument *argument) {
    return run_argument(launch->run, block_of(launch, argument->buffer), argument);
}

/* Granlund and Montgomery's method. Kernels that meet larger values divide plainly. */
static struct divisor divisor_of(int64_t value) {
    if (value == 1 || value > INT32_MAX) return (struct divisor){value};
    uint32_t shift = 32 - (uint32_t)__builtin_clz((uint32_t)value - 1);
    return (struct divisor){
        value, (uint32_t)(((((uint64_t)1 << shift) - (uint64_t)value) << 32) / (uint64_t)value + 1), shift};
}

/* Fills in the head and the axes, and returns the number of blocks. */
static int64_t describe_space(struct arguments *arguments, const struct kernel *kernel,
                              const struct geometry *g, int64_t requests) {
    struct launch_head *head = &arguments->head;
    *head = (struct launch_head){0, 1, kernel->extent, kernel->chunk, kernel->chunks, kernel->k};
    for (int axis = 0; axis < kernel->rank; axis++) {
        int64_t extent = kernel->dim[axis] * (axis ? 1 : requests);
        if (axis == g->vector_axis && axis < kernel->row_rank) extent /= g->width;
        for (int inner = 0; inner < 2; inner++) {
            struct repetition split =
                g->template != TEMPLATE_TILED
                    ? g->repeats[inner]
                    : (struct repetition){inner ? kernel->rank - 1 : g->tile_axis, g->lanes};
            if (split.axis != axis || split.count == 1) continue;
            head->tiled_extent[inner] = extent;
            extent = CEIL_DIV(extent, split.count);
        }
        arguments->axes[axis] = divisor_of(extent);
        if (axis < kernel->row_rank) head->rows *= extent;
    }
    if (g->template == TEMPLATE_TILED) return head->rows;
    if (g->template == TEMPLATE_MAP) return CEIL_DIV(head->rows, (int64_t)g->threads * g->items);
    head->groups = divisor_of(kernel->form == FORM_COLUMNS ? head->rows : kernel->chunks);
    return CEIL_DIV(head->rows * kernel->chunks, g->threads / g->lanes);
}

/* Fills in the accesses and the constants. */
static void describe_operands(struct arguments *arguments, const struct launch *launch,
                              const struct kernel *kernel) {
    size_t stride_bytes = (size_t)kernel->rank * sizeof(int64_t),
           access_bytes = 2 * sizeof(int64_t) + stride_bytes;
    char *accesses =
        (char *)arguments + sizeof arguments->head + (size_t)kernel->rank * sizeof *arguments->axes;
    char *constant = accesses + (size_t)kernel->access_count * access_bytes;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        assert(constant + sizeof instruction->bits <=
               (char *)(arguments + 1)); /* fusion bounds a kernel's size */
        if (instruction_has_constant(instruction))
            constant = mempcpy(constant, &instruction->bits, sizeof instruction->bits);
        if (instruction->access < 0) continue;
        const struct access *access = &kernel->accesses[instruction->access];
        int64_t size = access->buffer < 0 ? 1 : (int64_t)dtype_size(instruction->dtype);
        int64_t base_and_step[] = {(int64_t)device_pointer(launch_address(launch, access->buffer)) +
                                       access->offset * size,
                                   access->step};
        memcpy(mempcpy(accesses + (size_t)instruction->access * access_bytes, base_and_step,
                       sizeof base_and_step),
               access->stride, stride_bytes);
    }
}

int64_t launch_share(const struct launch *launch, int64_t *extent, int64_t multiple) {
    int64_t share = ROUND_UP(CEIL_DIV(*extent, launch->parts), multiple),
            first = LESSER(launch->part * share, *extent);
    *extent = LESSER(share, *extent - first);
    return first;
}

/* A kernel that waits holds room on the device that other streams could use, so only short steps overlap. */
bool launch_may_overlap(const struct launch *launch, const struct step *step) {
    const struct run *run = launch->run;
    return launch->libraries->target->architecture >= HOPPER && step > run->plan->steps.items &&
           fmax(cost_seconds(step[-1].cost, run->batch), cost_seconds(step->cost, run->batch)) <
               SHORT_STEP_SECONDS;
}

static CUresult launch_grid(const struct launch *launch, int nth, struct grid grid, void *parameter) {
    CUlaunchAttribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {(unsigned)grid.blocks,
                             1,
                             1,
                             (unsigned)grid.threads,
                             1,
                             1,
                             (unsigned)grid.shared_bytes,
                             launch->stream,
                             &overlap,
                             grid.takes_turn && launch->overlaps};
    return cuLaunchKernelEx(&config, launch->bound->kernels[nth]->function, &parameter, NULL);
}

bool launch_kernel(const struct launch *launch, const struct step *step, struct error *err) {
    const struct bound_step *bound = launch->bound;
    struct arguments arguments;
    int64_t blocks =
        describe_space(&arguments, &step->kernel, &bound->geometry, run_requests(launch->run, step));
    describe_operands(&arguments, launch, &step->kernel);
    arguments.head.first_block = launch_share(launch, &blocks, PART_BLOCKS);
    CUresult result = CUDA_SUCCESS;
    for (; !result && blocks > 0; blocks -= MOST_BLOCKS, arguments.head.first_block += MOST_BLOCKS)
        result = launch_grid(
            launch, 0,
            (struct grid){LESSER(blocks, MOST_BLOCKS), bound->geometry.threads, .takes_turn = true},
            &arguments);
    return driver_ok(result, "launch a kernel", err);
}

bool launch_generated(const struct launch *launch, int nth, struct grid grid, void *parameter,
                      struct error *err) {
    return !grid.blocks || driver_ok(launch_grid(launch, nth, grid, parameter), "launch a kernel", err);
}
