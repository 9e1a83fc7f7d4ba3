/* The core's objects as Python holds them: capsules that free their contents. */
#pragma once

#include "python/core.h"

#include "session/array.h"
#include "session/module.h"
#include "verdict/verdict.h"

/* X(name, type, how one is freed) */
#define GT_PY_HANDLES(X)                                                                           \
    X(toolkit, gt_toolkit, never_free)                                                             \
    X(session, gt_session, never_free)                                                             \
    X(snapshot, gt_snapshot, free_snapshot)                                                        \
    X(build, gt_build, gt_build_release)                                                           \
    X(judgement, gt_judgement, gt_judgement_free)                                                  \
    X(module, gt_module, gt_module_discard)                                                        \
    X(array, gt_array, gt_array_discard)

/* gt_py_wrap_NAME takes ownership, even if it fails. gt_py_as_NAME is a converter for "O&". */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` is part of a declaration
#define GT_PY_DECLARE_HANDLE(name, type, destroy)                                                  \
    PyObject *gt_py_wrap_##name(type *object);                                                     \
    int gt_py_as_##name(PyObject *capsule, type **object);
// NOLINTEND(bugprone-macro-parentheses)
GT_PY_HANDLES(GT_PY_DECLARE_HANDLE)

/* One call into a session. During it, this thread holds the session's lock and not the GIL. */
typedef struct {
    gt_session *entered;
    PyThreadState *thread;
    gt_interrupt interrupt;
    gt_error error;
} gt_py_request;

/* Always follow gt_py_enter with gt_py_leave, which raises if `status` is a failure. It is also
 * false if a signal handler raised during a step that cannot fail, such as freeing. */
gt_status gt_py_enter(gt_py_request *request, gt_session *session);
bool gt_py_leave(gt_py_request *request, gt_status status);

/* Makes `call`, which fills `request.error`, inside the session. False with an exception set. */
#define GT_PY_INSIDE(request, session, call)                                                       \
    gt_py_leave(&(request),                                                                        \
                gt_py_enter(&(request), (session)) == GT_OK ? (call) : (request).error.status)
