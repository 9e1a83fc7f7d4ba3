/* The arguments that stand for memory, and whether they suit the type that a kernel expects there.
 * A function that returns false has set an exception. */
#ifndef GT_PYTHON_MEMORY_ARGUMENT_H
#define GT_PYTHON_MEMORY_ARGUMENT_H

#include "python/handles.h"
#include "python/value_path.h"

typedef enum {
    GT_MEMORY_NONE, /* the argument is something else */
    GT_MEMORY_HOST,
    GT_MEMORY_OUTPUT,
    GT_MEMORY_DEVICE,
} gt_memory_kind;

/* Its owner calls gt_memory_release, whether or not gt_memory_read succeeded. */
typedef struct {
    gt_memory_kind kind;
    PyObject *given;
    PyArray_Descr *dtype; /* in the machine's byte order */
    uint64_t size;
    /* Host memory, or the new array for an output: with the given dtype, and in the machine's
     * order. */
    PyArrayObject *original, *native;
    PyArrayObject *result; /* for the owner to set */
    gt_array *array;
    uint64_t offset; /* in `array` */
} gt_memory;

/* Takes a NumPy array, bytes, an array of another library, an Out or a DeviceArray. */
bool gt_memory_read(gt_memory *memory, const gt_place *place, PyObject *given);
void gt_memory_release(gt_memory *memory);

/* Makes a copy of the struct an owner too. */
void gt_memory_hold(gt_memory *memory);

/* Whether the memory can be read as elements of `type`. */
bool gt_memory_check(const gt_memory *memory, const gt_place *place, const gt_type *type,
                     gt_arena *arena);

/* Likewise for what the pointer at `place` points at, whose rows must be the memory's too. */
bool gt_memory_check_pointee(const gt_memory *memory, const gt_place *place, gt_arena *arena);

/* Borrows the array's data. Its axes are copied to the arena, since another thread could reshape it
 * while the GIL is released. */
bool gt_memory_strides(PyArrayObject *array, gt_arena *arena, gt_strided *strided);

/* Copies all of host memory, in C order. */
void gt_memory_gather(const gt_memory *memory, char *target);

#endif
