/* The entry point of gputest._core. */
#define GT_PYTHON_OWNS_NUMPY_API
#include "python/core.h"

#include "python/compare.h"
#include "python/functions.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "gputest._core",
    .m_doc = "gputest's C core. Private: use the names that gputest itself exports.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__core(void) {
    if (PyArray_ImportNumPyAPI() < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    PyMethodDef *tables[] = {gt_py_compile_functions,    gt_py_cache_functions,
                             gt_py_callable_functions,   gt_py_shape_functions,
                             gt_py_inspection_functions, gt_py_device_functions,
                             gt_py_variable_functions,   gt_py_launch_functions,
                             gt_py_finding_functions,    gt_py_source_functions};
    if (module && (gt_py_compare_init(module) < 0 || gt_py_add_constants(module) < 0))
        Py_CLEAR(module);
    for (size_t i = 0; module && i < sizeof tables / sizeof *tables; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            Py_CLEAR(module);
    return module;
}
