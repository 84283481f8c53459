#include "kernels/cpu/loops.h"

#include <string.h>

const struct loops *loops_best(void) {
#ifdef HAS_WIDE_LOOPS
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &loops_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))
        return &loops_avx2;
#endif
    return &loops_baseline;
}

void cpu_convert(void *out, enum dtype to, const void *in, enum dtype from, size_t count) {
    enum { BLOCK = 512 };
    const struct loops *loops = loops_best();
    map_loop *stages[] = {loops->widen[from],
                          dtype_widened(from) == dtype_widened(to) ? NULL
                                                                   : loops->cast[dtype_widened(from)][to],
                          loops->narrow[to]};
    for (size_t done = 0; done < count; done += BLOCK) {
        double _Complex blocks[2][BLOCK];
        size_t length = LESSER(count - done, BLOCK), current = 0;
        if (length < BLOCK) memset(blocks, 0, sizeof blocks);
        memcpy(blocks[0], (const char *)in + done * dtype_size(from), length * dtype_size(from));
        for (size_t i = 0; i < COUNT(stages); i++) {
            if (!stages[i]) continue;
            stages[i](BLOCK, blocks[!current], blocks[current], blocks[current], blocks[current]);
            current = !current;
        }
        memcpy((char *)out + done * dtype_size(to), blocks[current], length * dtype_size(to));
    }
}
