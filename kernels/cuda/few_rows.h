/* Decides which products our own kernel does sooner than cuBLASLt, and launches it. */
#pragma once

#include "kernels/cuda/launch.h"

/* Of products with one left operand. Those of a call that has no addresses yet count as aligned. */
bool few_rows_suits(const struct target *target, const struct gemm *products, int count);

/* It reads the matrices before its turn, so it may overlap only kernels that do not write them. */
bool few_rows_launch(const struct launch *launch, const struct gemm *products, int count, bool overlaps,
                     struct error *err);
