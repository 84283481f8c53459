/* The instructions that only Hopper has: barriers that count bytes, copies by the tensor memory accelerator,
 * and products by a group of four warps. Addresses are those of shared memory.
 *
 * A tile lies in panels of 64 columns of HALF_TYPE, whose rows of 128 bytes are swizzled. */
#pragma once

constexpr int PANEL = 64, PANEL_ROW_BYTES = 128, GROUP_THREADS = 128, GROUP_ROWS = 64;
constexpr int SWIZZLE_BYTES = 1024; /* its period, to which tiles are aligned */

struct Barrier {
    uint32_t address;

    __forceinline__ void init(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
    }

    __forceinline__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }

    __forceinline__ void arrive_and_expect(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                     : "memory");
    }

    /* Waits until it has completed for the nth time, counted from 0. The time before that one passes at once.
     */
    __forceinline__ void await(unsigned nth) const {
        uint32_t done;
        do {
            asm volatile(
                "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                : "=r"(done)
                : "r"(address), "r"(nth % 2)
                : "memory");
        } while (!done);
    }
};

SHARED void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
}

/* Copies the box at these coordinates, of which the first is the innermost. */
SHARED void copy_box(uint32_t to, const tensor_map &map, Barrier arrived, int c0, int c1, int c2, int c3,
                     int c4) {
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::"r"(to),
                 "l"(&map), "r"(arrived.address), "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4)
                 : "memory");
}

SHARED void copy_bytes(uint32_t to, const void *from, int bytes, Barrier arrived) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(arrived.address)
        : "memory");
}

SHARED void store_box(uint32_t from, const tensor_map &map, int c0, int c1, int c2, int c3, int c4) {
    asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];\n"
                 "cp.async.bulk.commit_group;" ::"r"(from),
                 "l"(&map), "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4)
                 : "memory");
}

SHARED void clear_chunk(uint32_t at) {
    asm volatile("st.shared.v4.b32 [%0], {0, 0, 0, 0};" ::"r"(at) : "memory");
}

/* Lets a warp's boxes be stored or multiplied, once it has written them. */
SHARED void publish_boxes() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
}

/* These wait for the thread's own stores. */
SHARED void await_boxes_read() {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

SHARED void await_boxes_stored() {
    asm volatile("cp.async.bulk.wait_group 0;\nfence.proxy.async.global;" ::: "memory");
}

/* Four matrices of 8 by 8. Each lane names a row of one, by its row and column in a panel. */
SHARED void write_matrices(uint32_t panel, int row, int column, const uint32_t (&words)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     panel + row * PANEL_ROW_BYTES + (column / 8 ^ row % 8) * 16),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

/* Barriers among some of a block's threads. */
template <int THREADS> SHARED void meet_at(int barrier) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(THREADS) : "memory");
}

template <int THREADS> SHARED void pass_by(int barrier) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "n"(THREADS) : "memory");
}

SHARED void prefetch_map(const tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* An operand that begins `offset` bytes into a tile. Only one that is transposed spans panels. */
SHARED uint64_t describe_operand(uint32_t tile, int offset, int panel_bytes = 16) {
    constexpr uint64_t SWIZZLED = 1ull << 62, EIGHT_ROWS = (uint64_t)(8 * PANEL_ROW_BYTES / 16) << 32;
    return SWIZZLED | EIGHT_ROWS | (tile / 16 + (offset / 16 + (panel_bytes / 16 << 16)));
}

SHARED void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

SHARED void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> SHARED void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving a use of these registers across this point. */
template <int COUNT> SHARED void pin(float (&x)[COUNT]) {
    UNROLL for (int i = 0; i < COUNT; i++) asm volatile("" : "+f"(x[i])::"memory");
}

#define SUMS_8(d, i)                                                                            \
    "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
        "+f"(d[i + 6]), "+f"(d[i + 7])
#define SUMS_32(d, i) SUMS_8(d, i), SUMS_8(d, i + 8), SUMS_8(d, i + 16), SUMS_8(d, i + 24)
#define FIRST_32                                                             \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SECOND_32                                                                      \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define PRODUCT_64 "wgmma.mma_async.sync.aligned.m64n64k16.f32." HALF_TYPE "." HALF_TYPE " {" FIRST_32 "}, "
#define PRODUCT_128 \
    "wgmma.mma_async.sync.aligned.m64n128k16.f32." HALF_TYPE "." HALF_TYPE " {" FIRST_32 ", " SECOND_32 "}, "

/* d = a @ b.T, or d += that: 64 rows by 64 or 128 columns, 16 deep. */
template <int COLUMNS> SHARED void multiply_tiles(float *d, uint64_t a, uint64_t b, int adds) {
    if constexpr (COLUMNS == 64)
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %34, 0; " PRODUCT_64 "%32, %33, p, 1, 1, 0, 0; }"
                     : SUMS_32(d, 0)
                     : "l"(a), "l"(b), "r"(adds));
    else
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0; " PRODUCT_128 "%64, %65, p, 1, 1, 0, 0; }"
                     : SUMS_32(d, 0), SUMS_32(d, 32)
                     : "l"(a), "l"(b), "r"(adds));
}

/* d += a @ b, where a is in registers. */
template <int COLUMNS> SHARED void multiply_registers(float *d, const uint32_t (&a)[4], uint64_t b) {
    if constexpr (COLUMNS == 64)
        asm volatile(PRODUCT_64 "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                     : SUMS_32(d, 0)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
    else
        asm volatile(PRODUCT_128 "{%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
                     : SUMS_32(d, 0), SUMS_32(d, 32)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}
