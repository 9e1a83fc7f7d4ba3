#include "compile/build_request.h"

#include <stdlib.h>
#include <string.h>

gt_digest gt_build_request_hash_environment(void) {
    static const char *const names[] = {"NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH",
                                        "C_INCLUDE_PATH", "LIBRARY_PATH"};
    gt_digest digest = gt_hash_bytes("", 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        gt_hash_add_string(&digest, value ? value : "");
    }
    return digest;
}

/* One walk both packs and unpacks, so that the two cannot disagree. A struct crosses as its bytes,
 * followed by all that it points to. So each of its pointers must be named here. */
typedef struct {
    gt_text *packed; /* NULL when unpacking */
    char *next;      /* when unpacking */
} crossing;

/* Returns where the bytes are on this side. */
static void *cross(crossing *c, const void *bytes, size_t size) {
    static const char padding[sizeof(uint64_t)];
    size_t missing = -size % sizeof padding;
    if (!c->packed) {
        c->next += size + missing;
        return c->next - missing - size;
    }
    gt_text_append(c->packed, bytes, size);
    gt_text_append(c->packed, padding, missing);
    return (void *)bytes;
}

/* Packing writes nothing, as other threads may be reading. */
static void cross_pointer(crossing *c, const void *pointer, size_t size) {
    void *bytes;
    memcpy(&bytes, pointer, sizeof bytes);
    bytes = cross(c, bytes, size);
    if (!c->packed)
        memcpy((void *)pointer, &bytes, sizeof bytes);
}

#define CROSS_LIST(c, list) cross_pointer((c), &(list).items, (list).count * sizeof *(list).items)

static void cross_string(crossing *c, const char *const *string) {
    if (*string)
        cross_pointer(c, string, strlen(c->packed ? *string : c->next) + 1);
}

static void cross_strings(crossing *c, const gt_strings *strings) {
    CROSS_LIST(c, *strings);
    for (size_t i = 0; i < strings->count; i++)
        cross_string(c, &strings->items[i]);
}

static void cross_options(crossing *c, const gt_options *o) {
    const gt_strings *lists[] = {&o->user_folders,  &o->system_folders, &o->first_includes,
                                 &o->architectures, &o->common,         &o->nvcc_only,
                                 &o->host,          &o->libraries,      &o->library_folders,
                                 &o->folder_pairs,  &o->codes,          &o->linker};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        cross_strings(c, lists[i]);
    cross_string(c, &o->host_compiler);
    cross_string(c, &o->host_optimisation);
    cross_string(c, &o->c_standard);
    CROSS_LIST(c, o->defines);
    for (size_t i = 0; i < o->defines.count; i++) {
        cross_string(c, &o->defines.items[i].name);
        cross_string(c, &o->defines.items[i].parameters);
        cross_string(c, &o->defines.items[i].value);
    }
}

static void cross_program(crossing *c, const gt_snapshot *snapshot) {
    cross_options(c, &snapshot->options);
    cross_strings(c, &snapshot->system_includes);
    CROSS_LIST(c, snapshot->units);
    for (size_t i = 0; i < snapshot->units.count; i++) {
        cross_string(c, &snapshot->units.items[i].label);
        cross_string(c, &snapshot->units.items[i].text);
        cross_strings(c, &snapshot->units.items[i].folders);
    }
    CROSS_LIST(c, snapshot->files);
    for (size_t i = 0; i < snapshot->files.count; i++) {
        cross_string(c, &snapshot->files.items[i].name);
        cross_string(c, &snapshot->files.items[i].text);
        cross_string(c, &snapshot->files.items[i].label);
        cross_string(c, &snapshot->files.items[i].original);
    }
    CROSS_LIST(c, snapshot->line_ranges);
    for (size_t i = 0; i < snapshot->line_ranges.count; i++)
        cross_string(c, &snapshot->line_ranges.items[i].label);
}

static gt_build_request *cross_request(crossing *c, const gt_build_request *given) {
    gt_build_request *request = cross(c, given, sizeof *given);
    cross_string(c, &request->probe.expression);
    cross_string(c, &request->probe.name);
    cross_string(c, &request->cache.folder);
    cross_pointer(c, &request->snapshot, sizeof *request->snapshot);
    cross_program(c, request->snapshot);
    cross_pointer(c, &request->toolkit, sizeof *request->toolkit);
    cross_string(c, &request->toolkit->nvrtc_path);
    cross_string(c, &request->toolkit->nvcc_path);
    cross_string(c, &request->toolkit->support_folder);
    cross_strings(c, &request->toolkit->header_folders);
    return request;
}

void gt_build_request_pack(const gt_build_request *request, gt_text *bytes) {
    cross_request(&(crossing){.packed = bytes}, request);
}

gt_status gt_build_request_unpack(char *bytes, const gt_build_request **unpacked, gt_error *error) {
    *unpacked = cross_request(&(crossing){.next = bytes}, NULL);
    gt_snapshot *snapshot = (gt_snapshot *)(*unpacked)->snapshot;
    snapshot->arena = (gt_arena){0};
    snapshot->files_seen = snapshot->options.folders_seen = (gt_file_stamps){0};
    gt_toolkit *toolkit = (gt_toolkit *)(*unpacked)->toolkit;
    *toolkit = (gt_toolkit){toolkit->nvrtc_path, toolkit->nvcc_path, toolkit->support_folder,
                            .header_folders = toolkit->header_folders};
    return gt_toolkit_open(toolkit, error);
}
