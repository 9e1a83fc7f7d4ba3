/* The arguments that stand for memory, and whether they suit the type that a kernel expects there.
 * A function that returns false has set an exception. */
#ifndef GT_PYTHON_MEMORY_ARGUMENT_H
#define GT_PYTHON_MEMORY_ARGUMENT_H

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
    /* Host memory, or the new array for an output: with the given dtype, and in the machine's
     * order. */
    PyArrayObject *original, *native;
    PyArrayObject *result; /* for the owner to set */
    gt_array *array;
    uint64_t offset; /* in `array` */
} gt_memory_argument;

/* Takes a NumPy array, bytes, an array of another library, an Out or a DeviceArray. */
bool gt_memory_argument_read(gt_memory_argument *memory, const gt_value_path *path,
                             PyObject *given);
void gt_memory_argument_release(gt_memory_argument *memory);

/* Makes a copy of the struct an owner too. */
void gt_memory_argument_hold(gt_memory_argument *memory);

/* Whether the memory can be read as elements of `type`. */
bool gt_memory_argument_check(const gt_memory_argument *memory, const gt_value_path *path,
                              const gt_type *type, gt_arena *arena);

/* Likewise for what the pointer at `path` points at, whose rows must be the memory's too. */
bool gt_memory_argument_check_pointee(const gt_memory_argument *memory, const gt_value_path *path,
                                      gt_arena *arena);

/* Borrows the array's data. Its axes are copied to the arena, since another thread could reshape it
 * while the GIL is released. */
bool gt_memory_argument_strides(PyArrayObject *array, gt_arena *arena, gt_strided *strided);

/* Copies all of host memory, in C order. */
void gt_memory_argument_gather(const gt_memory_argument *memory, char *target);

#endif
