#include "base/dynamic_loader.h"

#include <dlfcn.h>
#include <string.h>

gt_status gt_dynamic_loader_load(const char *path, const char *const *symbols, void *functions,
                                 gt_error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return GT_FAIL(error, GT_ERROR_BACKEND, "%s", dlerror());
    for (size_t i = 0; symbols[i]; i++) {
        void *function = dlsym(library, symbols[i]);
        if (!function)
            return GT_FAIL(error, GT_ERROR_BACKEND, "%s is too old: it lacks %s", path, symbols[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return GT_OK;
}
