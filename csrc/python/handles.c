#include "python/handles.h"

static void never_free(void *object) {
    (void)object;
}

static void free_snapshot(gt_snapshot *snapshot) {
    gt_arena_free(&snapshot->arena);
    free(snapshot);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is part of a declaration
#define DEFINE_HANDLE(name, type, destroy)                                                         \
    static void destroy_##name(PyObject *capsule) {                                                \
        destroy(PyCapsule_GetPointer(capsule, #type));                                             \
    }                                                                                              \
    PyObject *gt_py_wrap_##name(type *object) {                                                    \
        PyObject *capsule = PyCapsule_New(object, #type, destroy_##name);                          \
        if (!capsule)                                                                              \
            destroy(object);                                                                       \
        return capsule;                                                                            \
    }                                                                                              \
    int gt_py_as_##name(PyObject *capsule, type **object) {                                        \
        return (*object = PyCapsule_GetPointer(capsule, #type)) != NULL;                           \
    }
// NOLINTEND(bugprone-macro-parentheses)
GT_PY_HANDLES(DEFINE_HANDLE)

gt_status gt_py_enter(gt_py_request *request, gt_session *session) {
    request->interrupt = (gt_interrupt){gt_py_is_interrupted, &request->thread};
    request->thread = PyEval_SaveThread();
    gt_status status = gt_session_enter(session, &request->interrupt, &request->error);
    request->entered = status == GT_OK ? session : NULL;
    return status;
}

bool gt_py_leave(gt_py_request *request, gt_status status) {
    if (request->entered)
        gt_session_leave(request->entered);
    PyEval_RestoreThread(request->thread);
    if (status != GT_OK)
        gt_py_raise(&request->error);
    return status == GT_OK && !PyErr_Occurred();
}
