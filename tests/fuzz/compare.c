/* The input is a comparison's settings, and then the bytes that fill its arrays. Every path must
 * find the same mismatches. */
#include "compare/compare.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t types[2], swapped[2], gaps[2], is_reversed, is_transposed;
    uint8_t lengths[2], items, rtol, atol, ulps, equal_nan, changed;
} setting;

/* The array has no byte to spare, and need not be aligned. */
static char *make_side(const setting *s, int side, const char *bytes, size_t count,
                       gt_compare_storage *storage, gt_compare_array *array) {
    gt_number_type type = s->types[side] % GT_NUMBER_SUM;
    size_t size = gt_number_types[type].size, rows = s->lengths[0] % 8 + 1u,
           columns = s->lengths[1] + 1u;
    *storage = (gt_compare_storage){type, s->swapped[side] % 4 == 1, s->gaps[side] % 2, size};
    size_t element = storage->offset + size * (s->items % 3 + 1u), total = element * rows * columns;
    char *data = malloc(total);
    for (size_t i = 0; data && i < total; i++)
        data[i] = (char)(bytes[i % count] ^ (side && i % 251 == s->changed));
    bool is_transposed = side && s->is_transposed % 2;
    *array = (gt_compare_array){data,
                                {(ptrdiff_t)(is_transposed ? element : element * columns),
                                 (ptrdiff_t)(is_transposed ? element * rows : element)}};
    if (data && s->is_reversed % 2) {
        array->data += array->strides[1] * (ptrdiff_t)(columns - 1);
        array->strides[1] *= -1;
    }
    return data;
}

static gt_status run_paths(gt_compare_request *request, FILE *out, gt_error *error) {
    gt_compare_result results[GT_PREFILTER_SIMD + 1];
    for (gt_prefilter_path path = GT_PREFILTER_NONE; path <= GT_PREFILTER_SIMD; path++) {
        request->path = path;
        GT_TRY(gt_compare_run(request, &results[path], error));
        const gt_mismatch_stats *own = &results[path].stats, *reference = &results->stats;
        if (own->values != reference->values || own->elements != reference->elements ||
            (own->values && own->last != reference->last)) {
            fprintf(stderr, "path %d finds other mismatches than the reference\n", path);
            abort();
        }
    }
    fprintf(out, "%zu of %zu differ\n", results->stats.values, gt_compare_values(request));
    return GT_OK;
}

gt_status fuzz_compare(const char *input, size_t size, FILE *out, gt_error *error) {
    static const double tolerances[] = {0, 0, 5e-324, 1e-30, 1e-6, 0.3, 2, 1e308};
    setting s;
    if (size <= sizeof s)
        return GT_FAIL(error, GT_ERROR_ARGUMENT, "the input is too short");
    memcpy(&s, input, sizeof s);
    gt_compare_field field = {.items = s.items % 3 + 1u,
                              .rule = {tolerances[s.rtol % 8], tolerances[s.atol % 8],
                                       s.ulps < 64 ? (uint64_t)1 << s.ulps : 0,
                                       .equal_nan = s.equal_nan % 2}};
    gt_compare_request request = {
        {2, {s.lengths[0] % 8 + 1u, s.lengths[1] + 1u}}, .fields = &field, .field_count = 1};
    const char *bytes = input + sizeof s;
    char *actual = make_side(&s, 0, bytes, size - sizeof s, &field.actual, &request.actual);
    char *expected = make_side(&s, 1, bytes, size - sizeof s, &field.expected, &request.expected);
    field.atol_ceiling = s.equal_nan % 4 >= 2 ? field.rule.atol : 0;
    field.rule.format = gt_number_types[field.actual.type].part;
    gt_status status = actual && expected ? run_paths(&request, out, error) : GT_FAIL_MEMORY(error);
    free(actual);
    free(expected);
    return status;
}
