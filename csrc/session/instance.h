/* An instance is a build that is loaded in the worker. The session owns instances, and frees them
 * when the worker ends. If a build has no writable variables, all its modules share one
 * instance. */
#pragma once

#include "session/session.h"

typedef struct {
    uint64_t address; /* 0 until it has been looked up */
    uint64_t version; /* of the value there; 0 is the initial one */
    char *old_value;  /* valid only during a call of host code: the bytes from before it */
} gt_instance_variable;

typedef enum {
    GT_INSTANCE_DEVICE_CODE,
    GT_INSTANCE_HOST_LIBRARY, /* which has its own copy of the device code */
    GT_INSTANCE_BESIDE,       /* the PTX, for the checks beside a GPU; it keeps no values */
} gt_instance_kind;

typedef struct gt_instance {
    gt_build *build;
    const void *owner; /* NULL if shared */
    gt_instance_kind kind;
    bool is_open;    /* a library whose constructors have run */
    bool has_values; /* a library that has been given the module's host variables */
    uint64_t handle;
    uint64_t *kernels; /* handles, in the order of the signatures; 0 until looked up */
    struct gt_instance *next;
    gt_instance_variable variables[]; /* the kernels' handles follow these */
} gt_instance;

/* Connects the session and loads the build, as needed. */
gt_status gt_instance_get(gt_session *session, gt_build *build, const void *owner,
                          gt_instance_kind kind, gt_instance **found, gt_error *error);

gt_status gt_instance_load_support(gt_session *session, gt_error *error);

/* Connects the session, and asks the backend's `try_image` about the build. */
gt_status gt_instance_try_image(gt_session *session, const gt_build *build, gt_error *error);

/* These fill in `kernels[index]` and `variables[index].address`. They overwrite the window. */
gt_status gt_instance_find_kernel(gt_session *session, gt_instance *instance, size_t index,
                                  gt_error *error);
gt_status gt_instance_find_variable(gt_session *session, gt_instance *instance, size_t index,
                                    gt_error *error);

gt_status gt_instance_describe_kernel(gt_session *session, gt_build *build, const void *owner,
                                      size_t index, gt_resources *used, gt_error *error);

/* Unloads this owner's instances, except for the `kept` that were used most recently. */
void gt_instance_drop(gt_session *session, const void *owner, size_t kept);
