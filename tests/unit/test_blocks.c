#include "kernels/cpu/blocks.h"
#include "tests/support/testing.h"

static int spares_of(const struct blocks *blocks) {
    int count = 0;
    EACH_ROW (spare, blocks->spares) count += spare->address != NULL;
    return count;
}

static void a_freed_block_serves_its_own_size_for_a_while(void **state) {
    struct blocks blocks;
    (void)state;
    blocks_init(&blocks);
    void *first = memset(blocks_take(&blocks, 5 * MIB), 1, 5 * MIB);
    blocks_return(&blocks, first);
    EACH_ROW (spare, blocks.spares) spare->freed_at += 1e6; /* however slow the machine is */
    void *larger = blocks_take(&blocks, 6 * MIB);
    assert_ptr_not_equal(larger, first);
    assert_ptr_equal(blocks_take(&blocks, 5 * MIB), first);

    blocks_return(&blocks, first);
    blocks_return(&blocks, larger);
    assert_int_equal(spares_of(&blocks), 2);
    for (int i = 0; i < SPARE_BLOCKS; i++) blocks.spares[i].freed_at -= 10;
    blocks_return(&blocks, blocks_take(&blocks, 1));
    assert_int_equal(spares_of(&blocks), 0);
    blocks_clear(&blocks);
}

static void spares_are_bounded_in_number_and_in_bytes(void **state) {
    enum { SMALL = SPARE_BLOCKS + 4, LARGE = MOST_SPARE_BYTES / LARGEST_SPARE + 1 };
    struct blocks blocks;
    void *taken[SMALL + LARGE];
    (void)state;
    blocks_init(&blocks);
    for (int i = 0; i < SMALL + LARGE; i++) taken[i] = blocks_take(&blocks, i < SMALL ? MIB : LARGEST_SPARE);
    for (int i = 0; i < SMALL; i++) blocks_return(&blocks, taken[i]);
    assert_int_equal(spares_of(&blocks), SPARE_BLOCKS);
    for (int i = SMALL; i < SMALL + LARGE; i++) blocks_return(&blocks, taken[i]);
    assert_int_equal(spares_of(&blocks), LARGE - 1);
    blocks_clear(&blocks);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_freed_block_serves_its_own_size_for_a_while),
                                       cmocka_unit_test(spares_are_bounded_in_number_and_in_bytes)};
    return cmocka_run_group_tests_name("blocks", tests, NULL, NULL);
}
