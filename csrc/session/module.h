/* The values of one module's variables and limits on one device. Its creator calls
 * gt_module_discard.
 *
 * A module has several builds, one for each template instance, and each has its own copy of every
 * variable. The module knows which copy is the latest, and updates another just before its use. */
#pragma once

#include "backend/device_limits.h"
#include "base/table.h"
#include "session/instance.h"

typedef struct {
    gt_garbage garbage; /* first, so that pointers to the two convert */
    gt_session *session;
    gt_arena arena;
    gt_table values; /* by the variable's identity */
    gt_limits limits;
    /* These are for host_variables.h. */
    gt_table host_values;
    const gt_instance *latest_library; /* only compared, since it may have been freed */
    bool may_keep_pointers;            /* in a variable of any library that has run */
} gt_module;

/* For these two, the session need not be entered. */
gt_module *gt_module_create(gt_session *session);
void gt_module_discard(gt_module *module);

/* Brings the instance's copy up to date, and looks up its address. Overwrites the window. */
gt_status gt_module_refresh(gt_module *module, gt_instance *instance, size_t variable,
                            gt_error *error);

/* Notes that the instance's copy, which has been refreshed, may have changed. */
void gt_module_mark_changed(gt_module *module, gt_instance *instance, size_t variable);

/* Call these around host code, which may change any variable. The library may be unloaded after the
 * call, so the module saves the new value itself. It saves only values that changed, because a
 * function's address is invalid in another build. The arena holds the old values meanwhile. */
gt_status gt_module_before_host_call(gt_module *module, gt_instance *library,
                                     const gt_kernel *function, gt_arena *arena, gt_error *error);
gt_status gt_module_after_host_call(gt_module *module, gt_instance *library,
                                    const gt_kernel *function, gt_arena *arena, gt_error *error);

/* A read takes the whole variable. A write may stop short, and leaves the rest as it was. */
gt_status gt_module_read(gt_module *module, gt_build *build, size_t variable, char *target,
                         gt_error *error);
gt_status gt_module_write(gt_module *module, gt_build *build, size_t variable, const char *source,
                          uint64_t size, gt_error *error);
