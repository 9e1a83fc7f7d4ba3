#include "host/variables.h"

#include "host/held_objects.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    const gt_variable_pair *items;
    size_t count;
} pair_list;

static uintptr_t start_of(const gt_variable_pair *pair, int side) {
    const gt_host_library *library = gt_pointer_of(pair->libraries[side]);
    return library->code.start + pair->offsets[side];
}

/* A pointer to a variable, as a short std::string has to itself, must lead to the other copy. */
static uint64_t redirect(pair_list all, int side, uint64_t word) {
    for (size_t i = 0; word && i < all.count; i++) {
        uint64_t offset = word - start_of(&all.items[i], side);
        if (offset < all.items[i].size)
            return start_of(&all.items[i], !side) + offset;
    }
    return word;
}

static uint64_t read_for_other(pair_list all, const gt_variable_pair *pair, int side, size_t at) {
    uint64_t word = 0;
    memcpy(&word, gt_pointer_of(start_of(pair, side) + at), MIN(sizeof word, pair->size - at));
    return pair->holds_pointer ? redirect(all, side, word) : word;
}

static void redirect_fields(pair_list all, const gt_held_object *object) {
    uint64_t *words = object->start;
    bool is_aligned = (uintptr_t)words % sizeof *words == 0;
    for (size_t i = 0; words && is_aligned && i < object->size / sizeof *words; i++) {
        uint64_t word = redirect(all, 0, words[i]);
        if (word != words[i])
            words[i] = word;
    }
}

static bool starts_with_own_address(pair_list all, const gt_variable_pair *pair, int side) {
    Dl_info place;
    return dladdr(gt_pointer_of(read_for_other(all, pair, side, 0)), &place) &&
           (uintptr_t)place.dli_fbase == start_of(pair, side) - pair->offsets[side];
}

static bool are_equal(pair_list all, const gt_variable_pair *pair) {
    bool has_vtable =
        starts_with_own_address(all, pair, 0) && starts_with_own_address(all, pair, 1);
    for (size_t at = has_vtable ? sizeof(uint64_t) : 0; at < pair->size; at += sizeof(uint64_t)) {
        uint64_t word = read_for_other(all, pair, 0, at);
        if (memcmp(&word, gt_pointer_of(start_of(pair, 1) + at),
                   MIN(sizeof word, pair->size - at)) != 0)
            return false;
    }
    return true;
}

gt_status gt_host_variables_exchange(const gt_variable_pair *pairs, size_t count, gt_error *error) {
    pair_list all = {pairs, count};
    GT_EACH_ITEM (const gt_variable_pair, pair, all)
        if (pair->is_fixed && !are_equal(all, pair))
            return GT_FAIL(
                error, GT_ERROR_UNSUPPORTED,
                "this call runs in another build of the module, which cannot take over "
                "the host variable '%s', as it has a map, a set, a list, a std::function "
                "or virtual functions. Put all in one build: name each instance of a "
                "class template in the source, as in `template class Solver<float>;`, "
                "and call a function template from a plain function",
                pair->name);
    GT_EACH_ITEM (const gt_variable_pair, pair, all) {
        for (size_t at = 0; !pair->is_fixed && at < pair->size; at += sizeof(uint64_t)) {
            uint64_t words[] = {read_for_other(all, pair, 1, at), read_for_other(all, pair, 0, at)};
            for (int side = 0; side < 2; side++)
                memcpy(gt_pointer_of(start_of(pair, side) + at), &words[side],
                       MIN(sizeof *words, pair->size - at));
        }
    }
    GT_EACH_ITEM (const gt_held_object, object, *gt_held_objects_all())
        redirect_fields(all, object);
    return GT_OK;
}
