/* Memory that host code must not use any more, though an object may have kept a pointer to it: the
 * arguments of a call with objects, and objects that have been destroyed. Its addresses stay
 * reserved for a while, so any access faults. */
#pragma once

#include "host/call_context.h"

/* Takes over a mapping that held an argument or a result. */
void gt_expired_memory_add(void *start, size_t size);

/* If the address has expired, `cause` gets the finding for a use of it. */
bool gt_expired_memory_find(uintptr_t address, gt_cause *cause);
