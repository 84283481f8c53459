#include "kernels/cuda/rows/common.cuh"

CUresult rows::load_module_of(const void *kernel) {
    cudaFunction_t function;
    CUmodule module;
    CUfunction functions[256];
    unsigned count = 0;
    auto result = static_cast<CUresult>(cudaGetFuncBySymbol(&function, kernel));
    if (!result) result = cuFuncGetModule(&module, function);
    if (!result) result = cuModuleGetFunctionCount(&count, module);
    count = LESSER(count, COUNT(functions));
    if (!result) result = cuModuleEnumerateFunctions(functions, count, module);
    for (unsigned i = 0; !result && i < count; i++) result = cuFuncLoad(functions[i]);
    return result;
}

CUresult rows_load_kernels(void) {
    using namespace rows;
    for (auto load : {load_bins, load_change, load_expand, load_few_rows, load_matrices, load_mirror,
                      load_places, load_ranks, load_scan, load_scatter, load_select, load_sort, load_tally})
        if (CUresult result = load()) return result;
    return CUDA_SUCCESS;
}
