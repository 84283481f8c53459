/* From compute capability 9.0, a kernel may be launched to overlap those before it on its stream, which hides
 * the time that starting takes. Both nvcc and NVRTC compile this text. */
#pragma once

/* Lets the next kernel start, once every block of this one has said so. */
static __device__ __forceinline__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* Every thread of a kernel that may overlap calls this before it stores, returns, or loads what an earlier
 * one may write. So a kernel's end still means that all before it have ended. */
static __device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

static __device__ __forceinline__ void take_turn() {
    admit_next_kernel();
    await_earlier_kernels();
}
