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

/* The same functions pack and unpack, so that the two cannot disagree. A struct is sent as its
 * bytes, followed by all that it points to. So every pointer in a request must be listed here. */
typedef struct {
    gt_text *packed; /* NULL when unpacking */
    char *next;      /* when unpacking */
} serializer;

/* Returns the address of the bytes in this process. */
static void *transfer(serializer *s, const void *bytes, size_t size) {
    static const char padding[sizeof(uint64_t)];
    size_t missing = -size % sizeof padding;
    if (!s->packed) {
        s->next += size + missing;
        return s->next - missing - size;
    }
    gt_text_append(s->packed, bytes, size);
    gt_text_append(s->packed, padding, missing);
    return (void *)bytes;
}

/* Packing must not write to the request, as other threads may be reading it. */
static void transfer_pointer(serializer *s, const void *pointer, size_t size) {
    void *bytes;
    memcpy(&bytes, pointer, sizeof bytes);
    bytes = transfer(s, bytes, size);
    if (!s->packed)
        memcpy((void *)pointer, &bytes, sizeof bytes);
}

#define TRANSFER_LIST(s, list)                                                                     \
    transfer_pointer((s), &(list).items, (list).count * sizeof *(list).items)

static void transfer_string(serializer *s, const char *const *string) {
    if (*string)
        transfer_pointer(s, string, strlen(s->packed ? *string : s->next) + 1);
}

static void transfer_strings(serializer *s, const gt_strings *strings) {
    TRANSFER_LIST(s, *strings);
    for (size_t i = 0; i < strings->count; i++)
        transfer_string(s, &strings->items[i]);
}

static void transfer_options(serializer *s, const gt_options *o) {
    const gt_strings *lists[] = {
        &o->user_folders,    &o->system_folders, &o->first_includes, &o->architectures,
        &o->common,          &o->nvcc_only,      &o->host,           &o->libraries,
        &o->library_folders, &o->folder_pairs,   &o->codes,          &o->linker,
        &o->cutlass_folders, &o->quote_folders};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        transfer_strings(s, lists[i]);
    transfer_string(s, &o->host_compiler);
    transfer_string(s, &o->host_optimisation);
    transfer_string(s, &o->c_standard);
    transfer_string(s, &o->cpp_standard);
    TRANSFER_LIST(s, o->defines);
    GT_EACH_ITEM (const gt_define, define, o->defines) {
        transfer_string(s, &define->name);
        transfer_string(s, &define->parameters);
        transfer_string(s, &define->value);
    }
}

static void transfer_snapshot(serializer *s, const gt_snapshot *snapshot) {
    transfer_options(s, &snapshot->options);
    TRANSFER_LIST(s, snapshot->commands);
    GT_EACH_ITEM (const gt_options, command, snapshot->commands)
        transfer_options(s, command);
    transfer_strings(s, &snapshot->system_includes);
    TRANSFER_LIST(s, snapshot->units);
    GT_EACH_ITEM (const gt_snapshot_unit, unit, snapshot->units) {
        transfer_string(s, &unit->label);
        transfer_string(s, &unit->text);
        transfer_strings(s, &unit->folders);
    }
    TRANSFER_LIST(s, snapshot->files);
    GT_EACH_ITEM (const gt_snapshot_file, file, snapshot->files) {
        transfer_string(s, &file->name);
        transfer_string(s, &file->text);
        transfer_string(s, &file->label);
        transfer_string(s, &file->original);
    }
    TRANSFER_LIST(s, snapshot->line_ranges);
    GT_EACH_ITEM (const gt_line_range, range, snapshot->line_ranges)
        transfer_string(s, &range->label);
}

static gt_build_request *transfer_request(serializer *s, const gt_build_request *given) {
    gt_build_request *request = transfer(s, given, sizeof *given);
    transfer_string(s, &request->probe.expression);
    transfer_string(s, &request->probe.name);
    transfer_string(s, &request->cache.folder);
    transfer_pointer(s, &request->snapshot, sizeof *request->snapshot);
    transfer_snapshot(s, request->snapshot);
    transfer_pointer(s, &request->toolkit, sizeof *request->toolkit);
    transfer_string(s, &request->toolkit->nvrtc_path);
    transfer_string(s, &request->toolkit->nvcc_path);
    transfer_string(s, &request->toolkit->support_folder);
    transfer_strings(s, &request->toolkit->header_folders);
    return request;
}

void gt_build_request_pack(const gt_build_request *request, gt_text *bytes) {
    transfer_request(&(serializer){.packed = bytes}, request);
}

gt_status gt_build_request_unpack(char *bytes, const gt_build_request **unpacked, gt_error *error) {
    *unpacked = transfer_request(&(serializer){.next = bytes}, NULL);
    gt_snapshot *snapshot = (gt_snapshot *)(*unpacked)->snapshot;
    snapshot->arena = (gt_arena){0};
    snapshot->files_seen = snapshot->options.folders_seen = (gt_file_stamps){0};
    GT_EACH_ITEM (gt_options, command, snapshot->commands)
        command->folders_seen = (gt_file_stamps){0};
    gt_toolkit *toolkit = (gt_toolkit *)(*unpacked)->toolkit;
    *toolkit = (gt_toolkit){toolkit->nvrtc_path, toolkit->nvcc_path, toolkit->support_folder,
                            .header_folders = toolkit->header_folders};
    return gt_toolkit_open(toolkit, error);
}
