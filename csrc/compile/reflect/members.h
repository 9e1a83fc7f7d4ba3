/* Describes the thunks of a class's members, and those that every library with objects has. */
#pragma once

#include "compile/reflect/signatures.h"

/* What a thunk does. gputest/_compile/_members.py has the same letters. */
typedef enum {
    GT_MEMBER_CLASS = 't',        /* nothing: it only shows the class's type */
    GT_MEMBER_DEVICE_CLASS = 'd', /* the same, if its objects are meant for device code */
    GT_MEMBER_BASE = 'b',         /* gives the address of a base */
    GT_MEMBER_CONSTRUCTOR = 'c',
    GT_MEMBER_METHOD = 'm',
    GT_MEMBER_STATIC = 's',
    GT_MEMBER_GETTER = 'g',
    GT_MEMBER_SETTER = 'a',
    GT_MEMBER_OVERLOAD = 'o', /* calls one overload of a function outside any class */
    GT_MEMBER_SUPPORT = 'x',  /* it is in wrappers/host_entry.cpp */
    /* These are from builder/host/early_wrappers.h, and most run on the device. */
    GT_MEMBER_NEW = 'n',  /* a constructor. It has its class's name */
    GT_MEMBER_FILL = 'f', /* likewise, for an aggregate */
    GT_MEMBER_CALL = 'k', /* operator() */
} gt_member_kind;

/* For a function whose name is name TAB kind { TAB parameter's name TAB its type }. The function's
 * own debug information may be in another unit, so the scan of the source gives these, and
 * `entries` need have only the markers. A GT_MEMBER_CALL may leave them out. Returns what
 * gt_callables_describe does. */
const gt_dwarf_entry *gt_members_describe(gt_kernel *function, size_t id, const gt_dwarf *entries,
                                          gt_arena *arena);

/* Adds the functions that destroy and read an object, if any function returns one. `common` has
 * the fields that all host functions share. */
void gt_members_add_support(gt_signatures *signatures, const gt_kernel *common, gt_arena *arena);
