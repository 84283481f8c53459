/* Only the CUDA module links CUDA, so the daemon starts on any machine. */
#include "kernels/backend.h"

#include <dlfcn.h>
#include <string.h>

struct backend *cuda_backend_load(const struct backend_options *options, struct error *err) {
    /* The executable's run path leads to it. It stays loaded, as the driver's threads outlive a context. */
    void *module = dlopen("tensord-cuda.so", RTLD_NOW | RTLD_LOCAL);
    __typeof__(cuda_backend_open) *open_backend = NULL;
    if (module) *(void **)&open_backend = dlsym(module, "cuda_backend_open");
    if (open_backend) return open_backend(options, err);
    const char *reason = dlerror();
    error_format(err, ERR_UNAVAILABLE, "the CUDA module did not load: %s%s", reason,
                 strstr(reason, "libcuda.so") ? "; install NVIDIA's driver, or give a container --gpus" : "");
    return NULL;
}
