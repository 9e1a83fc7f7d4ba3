#include "python/arguments/arguments.h"

#include "python/arguments/accessor_argument.h"
#include "python/arguments/dtypes.h"
#include "python/arguments/texture_argument.h"

static gt_value_path path_of(const gt_kernel *kernel, size_t index) {
    const gt_parameter *parameter = &kernel->parameters.items[index];
    return (gt_value_path){
        .name = parameter->name, .index = index, .type = parameter->type, .kernel = kernel->name};
}

static bool reject_call(gt_arguments *a, const char *problem, ...) {
    const gt_kernel *kernel = a->call.kernel;
    va_list arguments;
    va_start(arguments, problem);
    PyObject *words = PyUnicode_FromFormatV(problem, arguments);
    va_end(arguments);
    if (words)
        gt_py_raise_format(GT_ERROR_ARGUMENT, "%s %U", gt_signatures_describe(kernel, &a->arena),
                           words);
    Py_XDECREF(words);
    return false;
}

const gt_kernel *gt_arguments_find_kernel(const gt_build *build, Py_ssize_t index) {
    if ((size_t)index >= build->signatures.kernels.count)
        return (void *)PyErr_Format(PyExc_IndexError, "no kernel %zd", index);
    const gt_kernel *kernel = &build->signatures.kernels.items[index];
    return kernel->unusable
               ? (void *)gt_py_raise_format(GT_ERROR_UNSUPPORTED, "%s", kernel->unusable)
               : kernel;
}

static bool bind_keywords(gt_arguments *a, size_t count, PyObject *keywords) {
    const gt_kernel *kernel = a->call.kernel;
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &name, &value);) {
        size_t i = 0;
        while (i < count && !gt_py_is_named(name, kernel->parameters.items[i].name))
            i++;
        if (i == count)
            return reject_call(a, "has no parameter %R", name);
        if (PyList_GetItem(a->values, (Py_ssize_t)i))
            return reject_call(a, "got %R twice, by position and by name", name);
        PyList_SetItem(a->values, (Py_ssize_t)i, Py_NewRef(value));
    }
    return true;
}

bool gt_arguments_bind(gt_arguments *a, size_t count, PyObject *positional, PyObject *keywords) {
    size_t given = (size_t)PyTuple_Size(positional);
    a->values = PyList_New((Py_ssize_t)count); /* an item is NULL until it is bound */
    if (!a->values)
        return false;
    if (given > count)
        return reject_call(a, "takes %zu argument%s, but got %zu", count, count == 1 ? "" : "s",
                           given);
    for (Py_ssize_t i = 0; i < (Py_ssize_t)given; i++)
        PyList_SetItem(a->values, i, Py_NewRef(PyTuple_GetItem(positional, i)));
    if (!bind_keywords(a, count, keywords))
        return false;
    for (size_t i = given; i < count; i++) {
        if (!PyList_GetItem(a->values, (Py_ssize_t)i)) {
            gt_value_path path = path_of(a->call.kernel, i);
            return reject_call(a, "takes %zu argument%s, but got %zu: '%s' is missing", count,
                               count == 1 ? "" : "s", given + (size_t)PyDict_Size(keywords),
                               gt_value_path_name(&path, &a->arena));
        }
    }
    return true;
}

/* The fields that a kernel must write, which leaves out padding. */
static void describe_fields(gt_arguments *a, const gt_memory_argument *memory,
                            const gt_type *element, gt_operand *operand) {
    bool is_numbers = gt_dtype_leaf(memory->dtype).kind != GT_TYPE_OPAQUE && operand->item_size > 1;
    bool is_struct = element->fields && !is_numbers;
    gt_layout layout =
        is_struct ? gt_layout_of(element, &a->arena) : gt_dtype_layout(memory->dtype, &a->arena);
    operand->element_size = (uint32_t)(is_struct ? element->size : operand->item_size);
    if (layout.count == 0)
        operand->element_size = 0;
    if (layout.count == 0 || (layout.count == 1 && layout.items->size == operand->element_size &&
                              layout.items->kind != GT_TYPE_OPAQUE))
        return;
    gt_span *spans = gt_arena_allocate(&a->arena, layout.count * sizeof *spans);
    for (size_t i = 0; spans && i < layout.count; i++)
        spans[i] = (gt_span){(uint32_t)layout.items[i].offset, (uint32_t)layout.items[i].size,
                             layout.items[i].kind == GT_TYPE_OPAQUE};
    operand->spans = spans;
    operand->span_count = (uint32_t)layout.count;
}

/* If it succeeds, it takes over the references in `memory`. */
static bool add_operand(gt_packer *packer, const gt_value_path *path, gt_memory_argument *memory) {
    gt_arguments *a = (gt_arguments *)packer;
    uint64_t item_size = gt_dtype_size(memory->dtype);
    const gt_type *element = gt_type_element(path->type->target);
    gt_operand operand = {.name = gt_value_path_name(path, &a->arena),
                          .array = memory->array,
                          .offset = memory->offset,
                          .size = memory->size,
                          .element_size =
                              (uint32_t)(gt_type_is_number(element) ? element->size : item_size),
                          .item_size = item_size,
                          .is_const = element->is_const,
                          .is_pinned = memory->is_pinned,
                          .is_output = memory->kind == GT_ARGUMENT_OUTPUT};
    if (memory->kind == GT_ARGUMENT_HOST &&
        !gt_memory_argument_strides(memory->native, &a->arena, &operand.source))
        return false;
    bool is_plain = gt_type_is_number(element) &&
                    gt_dtype_leaf(memory->dtype).kind != GT_TYPE_OPAQUE &&
                    item_size == element->size;
    if (operand.is_output || (a->describes_fields && !is_plain))
        describe_fields(a, memory, element, &operand);
    if (!GT_LIST_ADD(&a->arena, a->call.operands, operand) ||
        !GT_LIST_ADD(&a->arena, a->memory, *memory))
        return PyErr_NoMemory();
    *memory = (gt_memory_argument){0};
    return true;
}

static bool reject_non_memory(const gt_value_path *path, PyObject *given) {
    const gt_type *element = gt_type_element(path->type->target);
    gt_object_kind kind;
    if (!gt_texture_argument_classify(given, &kind))
        return false;
    if (kind)
        return gt_texture_argument_check(path, given, kind);
    if (element->object == GT_OBJECT_TENSOR_MAP)
        return gt_value_path_reject(path, given, GT_TENSOR_MAP_ADVICE);
    const char *dtype = gt_dtype_spelling(element->kind, element->size);
    if (!dtype)
        return gt_value_path_reject(path, given,
                                    "A pointer takes a NumPy array, an Out, a DeviceArray or None");
    PyObject *advice =
        gt_py_call("gputest._cast_advice", "for_python_numbers", "(Os)", given, dtype);
    if (advice)
        gt_value_path_reject(path, given, "A pointer takes an array: %U", advice);
    Py_XDECREF(advice);
    return false;
}

/* A new reference. Values that come back keep their fields, where NumPy can hold them. */
static PyObject *pack_list(gt_arguments *a, const gt_value_path *outer, PyObject *given) {
    PyObject *values, *shape;
    npy_intp sizes[NPY_MAXDIMS];
    int rank;
    if (!PyArg_ParseTuple(given, "O!O", &PyList_Type, &values, &shape) ||
        (rank = PyArray_IntpFromSequence(shape, sizes, NPY_MAXDIMS)) < 0)
        return NULL;
    gt_value_path path = *outer;
    gt_type element = *outer->type->target;
    element.plain_name = outer->type->plain_name;
    path.type = &element;
    PyArray_Descr *dtype = gt_dtype_or_bytes(path.type);
    PyObject *array = dtype ? PyArray_Zeros(rank, sizes, dtype, 0) : NULL;
    size_t total = array ? (size_t)PyArray_NBYTES((PyArrayObject *)array) : 0, filled = 0;
    char *bytes = array ? PyArray_BYTES((PyArrayObject *)array) : NULL;
    /* A handle is not known yet, so values that hold one are repeated by packing them again. */
    size_t known = a->call.handle_uses.count;
    for (Py_ssize_t i = 0, count = PyList_Size(values);
         filled < total && (i < count || a->call.handle_uses.count > known);
         i++, filled += element.size) {
        if (!gt_values_pack(&a->packer, &path, PyList_GetItem(values, i % count), bytes + filled)) {
            Py_DECREF(array);
            return NULL;
        }
    }
    for (; filled && filled < total; filled *= 2)
        memcpy(bytes + filled, bytes, filled < total - filled ? filled : total - filled);
    return array;
}

static bool pack_listed(gt_arguments *a, const gt_value_path *path, PyObject *given,
                        int32_t *operand) {
    PyObject *array = pack_list(a, path, given);
    gt_memory_argument memory = {0};
    *operand = (int32_t)a->memory.count;
    bool done = array && gt_memory_argument_read(&memory, path, array) &&
                add_operand(&a->packer, path, &memory);
    gt_memory_argument_release(&memory);
    Py_XDECREF(array);
    return done;
}

/* A host function accepts an address that another returned as a pointer to a struct or to void. */
static bool is_handle(const gt_kernel *kernel, const gt_value_path *path, PyObject *given) {
    return kernel->role == GT_ROLE_HOST && PyArray_IsScalar(given, UInt64) &&
           !gt_type_is_number(path->type->target);
}

/* The only list that a pointer takes is one with textures, surfaces or tensor maps, which no array
 * can hold. */
static bool pack_handles(gt_arguments *a, const gt_value_path *path, PyObject *given,
                         int32_t *operand) {
    PyObject *holds = gt_py_call("gputest._textures", "holds_any", "(O)", given);
    bool may_pack = holds == Py_True && path->type->target->size;
    if (!may_pack && holds)
        reject_non_memory(path, given);
    Py_XDECREF(holds);
    PyObject *listed =
        may_pack ? Py_BuildValue("(N(n))", PySequence_List(given), PySequence_Size(given)) : NULL;
    bool done = listed && pack_listed(a, path, listed, operand);
    Py_XDECREF(listed);
    return done;
}

/* A pointer to void or to bytes may point at a map too. */
static bool pack_map_pointer(gt_arguments *a, const gt_value_path *path, PyObject *given,
                             int32_t *operand) {
    const gt_type *target = path->type->target;
    gt_type map = {GT_TYPE_OPAQUE, target->name, target->plain_name, GPUTEST_TENSOR_MAP_SIZE,
                   .is_const = target->is_const},
            pointer = *path->type;
    pointer.target = target->size > 1 ? target : &map;
    gt_value_path to_map = *path;
    to_map.type = &pointer;
    PyObject *listed = Py_BuildValue("([O](i))", given, 1);
    bool done = listed && pack_listed(a, &to_map, listed, operand);
    Py_XDECREF(listed);
    return done;
}

/* The number of operands, if no other argument has this array. */
static size_t find_shared(const gt_arguments *a, PyObject *given) {
    for (size_t i = 0; a->shares_buffers && i < a->memory.count; i++)
        if (a->memory.items[i].given == given && !a->call.operands.items[i].texture)
            return i;
    return a->memory.count;
}

/* An array is named after a pointer that can change it, if there is one. */
static void share_operand(gt_arguments *a, const gt_value_path *path, size_t index) {
    gt_operand *shared = &a->call.operands.items[index];
    if (shared->is_const && !path->type->target->is_const) {
        shared->is_const = false;
        shared->name = gt_value_path_name(path, &a->arena);
    }
}

static bool pack_pointer(gt_arguments *a, const gt_value_path *path, PyObject *given,
                         int32_t *operand) {
    if (a->call.kernel->parameters.items[path->index].passing && PyTuple_CheckExact(given))
        return pack_listed(a, path, given, operand);
    if (PyList_Check(given) || PyTuple_Check(given))
        return pack_handles(a, path, given, operand);
    bool is_map = false;
    if (!PyArray_Check(given) && !gt_tensor_map_argument_classify(given, &is_map))
        return false;
    if (is_map)
        return pack_map_pointer(a, path, given, operand);
    size_t i = find_shared(a, given);
    *operand = (int32_t)i;
    if (i < a->memory.count) {
        share_operand(a, path, i);
        return gt_memory_argument_check_pointee(&a->memory.items[i], path, &a->arena);
    }
    gt_memory_argument memory;
    bool done = gt_memory_argument_read(&memory, path, given) &&
                (memory.kind != GT_ARGUMENT_NOT_MEMORY || reject_non_memory(path, given)) &&
                gt_memory_argument_check_pointee(&memory, path, &a->arena) &&
                add_operand(&a->packer, path, &memory);
    gt_memory_argument_release(&memory);
    return done;
}

/* Host memory comes back in a new array, unless it is const and may be shared. */
static bool prepare_sink(gt_arguments *a, const gt_value_path *path, size_t index) {
    gt_operand *operand = &a->call.operands.items[index];
    gt_memory_argument *memory = &a->memory.items[index];
    if (operand->is_output && operand->is_const)
        return gt_value_path_reject(
            path, memory->given,
            "A %s cannot write through it: pass an array, or check the arguments' order",
            a->call.kernel->role == GT_ROLE_KERNEL ? "kernel" : "function");
    if (operand->array || (operand->is_const && a->shares_buffers) || memory->result)
        return true;
    /* If writes through const are not checked, the array is copied back so that they show. */
    operand->is_const &= a->call.checks >> GT_FINDING_CONST_WRITE & 1;
    memory->result =
        (PyArrayObject *)(operand->is_output
                              ? Py_NewRef((PyObject *)memory->native)
                              : PyArray_NewLikeArray(memory->native, NPY_CORDER, NULL, 0));
    if (memory->result)
        return (operand->sink = PyArray_BYTES(memory->result));
    PyErr_Clear();
    return gt_py_raise_format(
        GT_ERROR_LAUNCH, "out of memory: the host has no room for a copy of '%s'", operand->name);
}

/* The texels become an operand, as if a pointer to void had been given them. */
static bool add_texture(gt_arguments *a, const gt_value_path *path, PyObject *given) {
    gputest_texture *texture = gt_arena_allocate(&a->arena, sizeof *texture);
    if (!texture)
        return PyErr_NoMemory();
    gt_memory_argument memory;
    bool done = gt_texture_argument_read(&memory, path, given, a->call.kernel->fetches, texture);
    gt_value_path as_pointer = *path;
    as_pointer.type = &(gt_type){.target = &(gt_type){.is_const = !texture->is_surface}};
    done = done && add_operand(&a->packer, &as_pointer, &memory);
    gt_memory_argument_release(&memory);
    if (done)
        a->call.operands.items[a->memory.count - 1].texture = texture;
    return done && (!texture->is_surface || prepare_sink(a, path, a->memory.count - 1));
}

/* One that is given twice is one object. */
// NOLINTNEXTLINE(readability-non-const-parameter): the session writes through it
static bool use_texture(gt_packer *packer, const gt_value_path *path, PyObject *given,
                        char *target) {
    gt_arguments *a = (gt_arguments *)packer;
    size_t index = 0;
    while (index < a->memory.count && a->memory.items[index].given != given)
        index++;
    return (index < a->memory.count || add_texture(a, path, given)) &&
           (GT_LIST_ADD(&a->arena, a->call.handle_uses, (gt_handle_use){target, index, NULL}) ||
            PyErr_NoMemory());
}

/* The tensor becomes an operand, as if a pointer to void had been given it. Nothing says that the
 * kernel will only read it, so it is not const. */
static bool
use_tensor_map(gt_packer *packer, const gt_value_path *path, PyObject *given,
               // NOLINTNEXTLINE(readability-non-const-parameter): the session writes through it
               gt_memory_argument *memory, const gputest_tensor_map *description, char *target) {
    gt_arguments *a = (gt_arguments *)packer;
    size_t index = find_shared(a, memory->given);
    gt_value_path as_pointer = *path;
    as_pointer.type = &(gt_type){.target = &(gt_type){0}};
    if (index == a->memory.count && !add_operand(packer, &as_pointer, memory))
        return false;
    a->call.operands.items[index].is_const = false;
    a->call.operands.items[index].needs_address = true;
    gt_handle_use use = {target, index,
                         gt_arena_duplicate(&a->arena, description, sizeof *description)};
    if (!use.tensor_map || !GT_LIST_ADD(&a->arena, a->call.handle_uses, use) ||
        !GT_LIST_ADD(&a->arena, a->tensor_maps, (gt_tensor_map_use){given, index}))
        return PyErr_NoMemory();
    Py_INCREF(given);
    return prepare_sink(a, path, index);
}

/* A kernel's own parameter gets its address as a pointer does. Any other accessor lies in memory,
 * so the session writes the address there. */
static bool use_accessor(gt_packer *packer, const gt_value_path *outer, PyObject *given,
                         char *target) {
    gt_arguments *a = (gt_arguments *)packer;
    gt_value_path path = *outer;
    path.type = gt_type_as_shown(outer->type, &a->arena);
    gt_value_path pointer = gt_accessor_argument_pointer(&path);
    size_t index = find_shared(a, given);
    gt_memory_argument memory = {0};
    bool is_shared = index < a->memory.count;
    bool done =
        is_shared
            ? gt_accessor_argument_pack(&a->memory.items[index], &path, true, &a->arena, target)
            : gt_memory_argument_read(&memory, &path, given) &&
                  gt_accessor_argument_pack(&memory, &path, false, &a->arena, target) &&
                  add_operand(packer, &pointer, &memory);
    gt_memory_argument_release(&memory);
    if (!done)
        return false;
    share_operand(a, &pointer, index);
    const gt_kernel *kernel = a->call.kernel;
    if (!path.outer && kernel->role == GT_ROLE_KERNEL &&
        gt_type_is_accessor(kernel->parameters.items[path.index].type)) {
        a->call.operand_of[path.index] = (int32_t)index;
        return true;
    }
    a->call.operands.items[index].needs_address = true;
    return (GT_LIST_ADD(&a->arena, a->call.handle_uses, (gt_handle_use){target, index, NULL}) &&
            (path.outer ||
             GT_LIST_ADD(&a->arena, a->accessors, (gt_accessor_use){path.index, index}))) ||
           PyErr_NoMemory();
}

bool gt_arguments_pack(gt_arguments *a, PyObject *positional, PyObject *keywords) {
    gt_call *call = &a->call;
    size_t count = call->kernel->parameters.count;
    a->packer = (gt_packer){&a->arena, add_operand, use_texture, use_tensor_map, use_accessor};
    call->parameter_bytes = gt_arena_allocate(&a->arena, call->kernel->parameters_size);
    call->operand_of = gt_arena_allocate(&a->arena, count * sizeof *call->operand_of);
    bool done = a->arena.failed ? PyErr_NoMemory() != NULL
                                : gt_arguments_bind(a, count, positional, keywords);
    for (size_t i = 0; done && i < count; i++) {
        gt_value_path path = path_of(call->kernel, i);
        PyObject *given = PyList_GetItem(a->values, (Py_ssize_t)i);
        call->operand_of[i] = GT_NO_BUFFER;
        if (path.type->kind != GT_TYPE_POINTER || is_handle(call->kernel, &path, given))
            done = gt_values_pack(&a->packer, &path, given,
                                  call->parameter_bytes + call->kernel->parameters.items[i].offset);
        else if (given != Py_None)
            done = pack_pointer(a, &path, given, &call->operand_of[i]);
    }
    for (size_t i = 0; done && i < count; i++) {
        gt_value_path path = path_of(call->kernel, i);
        done = call->operand_of[i] == GT_NO_BUFFER ||
               prepare_sink(a, &path, (size_t)call->operand_of[i]);
    }
    GT_EACH_ITEM (const gt_accessor_use, use, a->accessors) {
        gt_value_path path = path_of(call->kernel, use->parameter);
        done = done && prepare_sink(a, &path, use->operand);
    }
    return done && a->arena.failed ? PyErr_NoMemory() != NULL : done;
}

/* Gives the result the byte order and the shape that the argument had. */
static bool restore_layout(gt_memory_argument *memory) {
    PyArray_Descr *given = PyArray_DESCR(memory->original);
    PyObject *restored =
        memory->strides
            ? gt_accessor_argument_gather(memory)
            : PyArray_FromArray(memory->result, (PyArray_Descr *)Py_NewRef((PyObject *)given), 0);
    Py_DECREF((PyObject *)memory->result);
    return (memory->result = (PyArrayObject *)restored);
}

/* A list of textures or surfaces stays as it is, unless they are in structs that may have changed.
 * So do tensor maps, which mean nothing after the call. */
static bool keeps_list(const gt_arguments *a, size_t index) {
    const gt_parameter *parameter = &a->call.kernel->parameters.items[index];
    if (parameter->type->kind != GT_TYPE_POINTER)
        return false;
    const gt_type *element = gt_type_element(parameter->type->target);
    PyObject *given = PyList_GetItem(a->values, (Py_ssize_t)index);
    GT_EACH_ITEM (const gt_tensor_map_use, use, a->tensor_maps)
        if (use->given == given)
            return true;
    return !parameter->passing && (PyList_Check(given) || PyTuple_Check(given)) &&
           (element->is_const || !element->fields || element->object);
}

/* A new reference. */
static PyObject *result_of(const gt_arguments *a, size_t operand) {
    const gt_memory_argument *memory = &a->memory.items[operand];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list has this operand
    PyArrayObject *array = memory->result ? memory->result : memory->original;
    return Py_NewRef(array ? (PyObject *)array : memory->given);
}

PyObject *gt_arguments_results(gt_arguments *a) {
    GT_EACH_ITEM (gt_memory_argument, memory, a->memory)
        if (memory->result && memory->native != memory->original && !restore_layout(memory))
            return NULL;
    for (size_t i = 0; i < a->call.kernel->parameters.count; i++) {
        int32_t operand = a->call.operand_of[i];
        const gt_memory_argument *memory =
            operand == GT_NO_BUFFER ? NULL : &a->memory.items[operand];
        if (memory && memory->original && !keeps_list(a, i))
            PyList_SetItem(a->values, (Py_ssize_t)i, result_of(a, (size_t)operand));
    }
    GT_EACH_ITEM (const gt_accessor_use, use, a->accessors)
        PyList_SetItem(a->values, (Py_ssize_t)use->parameter, result_of(a, use->operand));
    return Py_NewRef(a->values);
}

/* Makes the dict if there is none yet, and releases it after a failure. */
static bool add_contents(PyObject **contents, PyObject *given, const gt_memory_argument *memory) {
    PyObject *left = memory->result ? (PyObject *)memory->result : memory->given;
    *contents = *contents ? *contents : PyDict_New();
    if (*contents && PyDict_SetItem(*contents, given, left) < 0)
        Py_CLEAR(*contents);
    return *contents;
}

PyObject *gt_arguments_contents(const gt_arguments *a) {
    PyObject *contents = NULL;
    for (size_t i = 0; i < a->memory.count; i++) {
        const gt_memory_argument *memory = &a->memory.items[i];
        if (a->call.operands.items[i].texture && memory->result &&
            !add_contents(&contents, memory->given, memory))
            return NULL;
    }
    GT_EACH_ITEM (const gt_tensor_map_use, use, a->tensor_maps)
        if (!add_contents(&contents, use->given, &a->memory.items[use->operand]))
            return NULL;
    return contents ? contents : Py_NewRef(Py_None);
}

void gt_arguments_release(gt_arguments *a) {
    GT_EACH_ITEM (gt_memory_argument, memory, a->memory)
        gt_memory_argument_release(memory);
    GT_EACH_ITEM (const gt_tensor_map_use, use, a->tensor_maps)
        Py_DECREF(use->given);
    Py_XDECREF(a->values);
    gt_arena_free(&a->arena);
}
