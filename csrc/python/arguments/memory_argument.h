/* The arguments that stand for memory, and whether they suit the type that a kernel expects there.
 * A function that returns false has set an exception. */
#pragma once

#include "python/arguments/value_path.h"
#include "python/handles.h"

typedef enum {
    GT_ARGUMENT_NOT_MEMORY, /* the argument is something else */
    GT_ARGUMENT_HOST,
    GT_ARGUMENT_OUTPUT,
    GT_ARGUMENT_DEVICE,
} gt_memory_argument_kind;

/* Its owner calls gt_memory_argument_release, whether or not gt_memory_argument_read succeeded. */
typedef struct {
    gt_memory_argument_kind kind;
    PyObject *given;
    PyArray_Descr *dtype; /* in the machine's byte order */
    uint64_t size;
    /* A host array, or the new array for an output: as given, and in native byte order. */
    PyArrayObject *original, *native;
    PyArrayObject *result; /* for the owner to set */
    gt_array *array;
    uint64_t offset; /* in `array` */
    bool is_pinned;
    PyObject *strides; /* if `native` is flat memory with these strides; see accessor_argument.h */
} gt_memory_argument;

/* Takes a NumPy array, bytes, an array of another library, an Out, a Pinned or a
 * DeviceArray. */
bool gt_memory_argument_read(gt_memory_argument *memory, const gt_value_path *path,
                             PyObject *given);
void gt_memory_argument_release(gt_memory_argument *memory);

/* array_checks.c. Whether the memory can be read as elements of `type`. */
bool gt_memory_argument_check(const gt_memory_argument *memory, const gt_value_path *path,
                              const gt_type *type, gt_arena *arena);

/* Whether an array's rows are as long as a C++ type's, so that an index means the same element on
 * both sides. `row` is what a pointer points at, or an element of an array variable. An array with
 * one axis has no rows of its own, and passes. */
bool gt_memory_argument_check_rows(const gt_memory_argument *memory, const gt_value_path *path,
                                   const gt_type *row, gt_arena *arena);

/* Both of those checks, for the type that the pointer at `path` points at. */
bool gt_memory_argument_check_pointee(const gt_memory_argument *memory, const gt_value_path *path,
                                      gt_arena *arena);

/* records.c. Whether a structured dtype has a struct's layout. Names may differ, and the dtype may
 * spell out the padding. But a name that both have must be at one offset, or two fields of one type
 * could be swapped. */
bool gt_memory_argument_check_records(const gt_memory_argument *memory, const gt_value_path *path,
                                      const gt_type *type, gt_arena *arena);

/* Borrows the array's data. Its axes are copied to the arena, since another thread could reshape it
 * while the GIL is released. */
bool gt_memory_argument_strides(PyArrayObject *array, gt_arena *arena, gt_strided *strided);

/* Copies all of host memory, in C order. */
void gt_memory_argument_gather(const gt_memory_argument *memory, char *target);
