/* Follows what each byte of a thread's local memory holds.
 *
 * Every store is emitted, and a load whose bytes are known is not. An address escapes when it is
 * used in a way that is not followed. From then on, any access through an unknown address may read
 * or change its object, and so may find the addresses that the object holds. */
#include "base/poison.h"
#include "sim/specialize/specializer.h"

#include <sys/param.h>

static gt_local_object *object_at(const gt_specializer *s, uint32_t offset) {
    return &s->objects.items[s->object_at[offset]];
}

static void mark_unset(gt_specializer *s, uint32_t offset, uint32_t size) {
    for (uint32_t i = offset; i < offset + size; i++)
        s->bytes[i] = 8 * s->unset + i % 8;
}

void gt_local_memory_enter(gt_specializer *s) {
    const gt_activation *a = s->activation;
    const gt_function_summary *summary = a->summary;
    uint32_t first = (uint32_t)s->objects.count;
    for (size_t i = 0; i < summary->object_starts.count; i++) {
        bool is_last = i + 1 == summary->object_starts.count;
        gt_local_object object = {a->local_start + summary->object_starts.items[i],
                                  is_last ? a->local_end
                                          : a->local_start + summary->object_starts.items[i + 1],
                                  a->local_start, .is_in_scope = true};
        for (uint32_t offset = object.start; offset < object.end; offset++)
            s->object_at[offset] = (uint32_t)s->objects.count;
        GT_SPECIALIZER_ADD(s, s->objects, object);
    }
    mark_unset(s, a->local_start, a->local_end - a->local_start);
    s->stack_size = MAX(s->stack_size, a->local_end);
    gt_specializer_charge(s, (a->local_end - a->local_start) / 32);
    gt_op poison = GT_EFFECT(s->isa->frame->poison, .meaning = GT_MEANS_FRAME_FILL,
                             .detail = (uint32_t)summary->object_starts.count);
    gt_specializer_emit(s, poison, GT_KEEP_FOR_FRAME)->written = first;
}

void gt_local_memory_leave(gt_specializer *s) {
    const gt_activation *a = s->activation;
    for (uint32_t offset = a->local_start; offset < a->local_end;
         offset = object_at(s, offset)->end)
        object_at(s, offset)->is_in_scope = false;
}

gt_value gt_local_memory_address(gt_specializer *s, uint32_t offset) {
    const gt_activation *a = s->activation;
    const gt_ptx_function *syntax = a->function->syntax;
    if (offset >= a->function->local_bytes)
        gt_specializer_abandon(s);
    uint32_t first = offset, last = offset;
    GT_EACH_ITEM (gt_ptx_variable *const, variable, syntax->frame) {
        if (offset - (*variable)->address < (*variable)->size) {
            first = (uint32_t)(*variable)->address;
            last = first + (uint32_t)(*variable)->size - 1;
        }
    }
    uint32_t object = s->object_at[a->local_start + first];
    return gt_values_known(
        s, (gt_value_facts){GT_VALUE_CONSTANT, GT_LONGS, .object = object,
                            .object_count = s->object_at[a->local_start + last] - object + 1,
                            .bits = GT_LOCAL_START + a->local_start + offset});
}

/* Escapes */

static void escape_object(gt_specializer *s, uint32_t number) {
    if (s->objects.items[number].has_escaped)
        return;
    s->objects.items[number].has_escaped = true;
    GT_SPECIALIZER_ADD(s, s->escapes, number);
    GT_SPECIALIZER_ADD(s, s->exposed, number);
}

/* Puts the value on a stack, unless it has escaped already. Returns the top. */
static gt_value start_escape(gt_specializer *s, gt_value value, gt_value top) {
    gt_value_facts *facts = gt_facts(s, value);
    if (facts->has_escaped)
        return top;
    facts->has_escaped = true;
    facts->next_escaping = top;
    return value;
}

void gt_local_memory_escape(gt_specializer *s, gt_value value) {
    for (gt_value latest = start_escape(s, value, 0); latest;) {
        const gt_value_facts *facts = gt_facts(s, latest);
        latest = facts->next_escaping;
        for (uint32_t i = 0; i < facts->object_count; i++)
            escape_object(s, facts->object + i);
        for (const gt_value_link *link = facts->inputs; link; link = link->next)
            latest = start_escape(s, link->value, latest);
    }
}

void gt_local_memory_release(gt_specializer *s, uint32_t offset, uint32_t size, bool writes) {
    gt_specializer_charge(s, size / 32);
    for (uint32_t i = offset; i < offset + size; i++)
        if (!gt_facts(s, s->bytes[i] / 8)->has_escaped)
            gt_local_memory_escape(s, s->bytes[i] / 8);
    if (writes)
        memset(s->bytes + offset, 0, size * sizeof *s->bytes);
}

void gt_local_memory_expose(gt_specializer *s, bool writes) {
    size_t kept = 0;
    for (size_t i = 0; i < s->exposed.count; i++) {
        uint32_t number = s->exposed.items[i];
        gt_local_object object = s->objects.items[number];
        if (!object.is_in_scope)
            continue;
        gt_local_memory_release(s, object.start, object.end - object.start, writes);
        s->exposed.items[kept++] = number;
    }
    s->exposed.count = kept;
}

/* Addresses. These tests are those of memory/resolve.h. */

bool gt_local_memory_locate(gt_specializer *s, const gt_op *op, uint32_t size, uint32_t *offset) {
    const gt_code *code = s->context->code;
    const gt_value_facts *pointer = gt_facts(s, op->a);
    uint64_t first = 0, end = s->activation->local_end, alignment = 1;
    uint64_t at = s->activation->local_start + (uint64_t)op->offset;
    if (op->memop.base != GT_BASE_FRAME) {
        bool is_generic = op->memop.space == GT_SPACE_GENERIC;
        if (!pointer->object || op->memop.base != GT_BASE_LONG ||
            !(is_generic ||
              (op->memop.space == GT_SPACE_LOCAL && pointer->kind != GT_VALUE_TAGGED)))
            return false;
        const gt_local_object *object = &s->objects.items[pointer->object];
        if (!object->is_in_scope)
            gt_specializer_abandon(s);
        uint64_t address = pointer->bits + (uint64_t)op->offset - is_generic * GT_LOCAL_WINDOW;
        uint64_t number = address >> GT_LOCAL_BITS;
        if (number > code->locals.count)
            return false;
        if (number) {
            const gt_region *variable = &code->locals.items[number - 1].region;
            first = object->frame_start + variable->offset;
            end = first + variable->size;
            if (first < object->start || end > object->end)
                return false;
        }
        at = address % (1u << GT_LOCAL_BITS) - GT_LOCAL_START;
        alignment = op->memop.was_split ? op->memop.size : op->memop.alignment;
    }
    *offset = (uint32_t)at;
    bool is_valid = at >= first && at < end && size <= end - at &&
                    (at - first) % MAX(alignment, 1) == 0 &&
                    at % MAX(MIN(op->memop.size, 4), 1) == 0;
    if (!is_valid && op->memop.base == GT_BASE_FRAME)
        gt_specializer_abandon(s);
    if (is_valid)
        s->address_hash += at * at;
    return is_valid;
}

/* Values in memory */

unsigned gt_local_memory_piece(const gt_specializer *s, const gt_local_byte *bytes,
                               uint32_t offset) {
    gt_local_byte first = bytes[offset];
    unsigned size = 1;
    unsigned most = MIN(offset % 2 ? 1 : offset % 4 ? 2 : 8, object_at(s, offset)->end - offset);
    while (size < most && size + first % 8 < 8 && bytes[offset + size] == first + size)
        size++;
    return first ? 1u << (31 - __builtin_clz(size)) : 0;
}

static gt_op byte_move(gt_compute *compute, unsigned size, gt_value a, gt_value b, unsigned bytes) {
    return (gt_op){.compute = compute,
                   .width = size == 8 ? GT_LONGS : GT_WORDS,
                   .flow = GT_FLOW_BYTES,
                   .detail = 8 * bytes,
                   .a = a,
                   .b = b};
}

static gt_op poison_of(gt_specializer *s, unsigned start, unsigned size) {
    gt_width width = size == 8 ? GT_LONGS : GT_WORDS;
    return (gt_op){.compute = s->isa->copy[width],
                   .width = width,
                   .flow = GT_FLOW_NONE,
                   .a = gt_values_constant(s, width, GT_POISON * 0x100000001u >> 8 * start)};
}

static gt_value take_part(gt_specializer *s, gt_value whole, unsigned start, unsigned size) {
    gt_width width = gt_facts(s, whole)->width;
    if (whole != s->unset && (size == 8 || (width == GT_WORDS && start == 0)))
        return whole;
    if (gt_values_is_number(s, whole))
        return gt_values_constant(s, GT_WORDS, gt_facts(s, whole)->bits >> 8 * start);
    gt_value part = gt_values_reuse(
        s, whole == s->unset ? poison_of(s, start, size)
                             : byte_move(s->isa->byte_moves->part[width], size, whole, 0, start));
    gt_value_facts *facts = gt_facts(s, part);
    facts->whole = whole;
    facts->part_start = (uint8_t)start;
    facts->part_size = (uint8_t)MIN(MAX(size, 4), (width == GT_LONGS ? 8 : 4) - start);
    gt_values_link(s, part, whole);
    return part;
}

gt_value gt_local_memory_low_word(gt_specializer *s, gt_value value) {
    return take_part(s, value, 0, 4);
}

gt_value gt_local_memory_read(gt_specializer *s, uint32_t offset, unsigned size) {
    unsigned piece = gt_local_memory_piece(s, s->bytes, offset), half = size / 2;
    if (piece >= size)
        return take_part(s, s->bytes[offset] / 8, s->bytes[offset] % 8, size);
    gt_value low = piece ? gt_local_memory_read(s, offset, half) : 0;
    gt_value high = low ? gt_local_memory_read(s, offset + half, half) : 0;
    if (!high)
        return 0;
    gt_op join =
        byte_move(s->isa->byte_moves->join[size == 8 ? GT_LONGS : GT_WORDS], size, low, high, half);
    if (gt_values_is_number(s, low) && gt_values_is_number(s, high))
        return gt_values_compute(s, join);
    gt_value joined = gt_values_reuse(s, join);
    gt_values_link(s, joined, low);
    gt_values_link(s, joined, high);
    return joined;
}

void gt_local_memory_write(gt_specializer *s, uint32_t offset, unsigned size, gt_value value) {
    const gt_value_facts *facts = gt_facts(s, value);
    bool is_part = facts->part_size >= size;
    gt_local_byte first = is_part ? 8 * facts->whole + facts->part_start : 8 * value;
    for (unsigned i = 0; i < size; i++)
        s->bytes[offset + i] = first + i;
}

/* The object that an access is in. If it is in several, they all stay in memory. */
static uint32_t object_of(gt_specializer *s, uint32_t offset, uint32_t size) {
    uint32_t first = s->object_at[offset], last = s->object_at[offset + size - 1];
    for (uint32_t number = first; first != last && number <= last; number++)
        s->objects.items[number].is_loaded = true;
    return first;
}

static gt_op frame_access(const gt_specializer *s, gt_access_mode mode, uint32_t offset,
                          unsigned size) {
    return GT_EFFECT((mode == GT_READ ? s->isa->frame->loads : s->isa->frame->stores)[size],
                     .width = size == 8 ? GT_LONGS : GT_WORDS, .offset = offset,
                     .memop = {mode, GT_SPACE_LOCAL, GT_BASE_FRAME, .size = size, .alignment = 1});
}

gt_value gt_local_memory_load(gt_specializer *s, uint32_t offset, unsigned size) {
    gt_value value = gt_local_memory_read(s, offset, size);
    if (value && size < 4)
        return gt_values_compute(s, byte_move(s->isa->extend[GT_WORDS], size, value, 0, size));
    if (value)
        return value;
    gt_op load = frame_access(s, GT_READ, offset, size);
    load.d = gt_values_add(s, load.width);
    gt_facts(s, load.d)->size = (uint8_t)size;
    gt_specializer_emit(s, load, GT_KEEP_IF_USED)->read = object_of(s, offset, size);
    gt_local_memory_release(s, offset, size, false);
    gt_local_memory_write(s, offset, size, load.d);
    return load.d;
}

void gt_local_memory_store(gt_specializer *s, uint32_t offset, unsigned size, gt_value value) {
    gt_op store = frame_access(s, GT_WRITE, offset, size);
    store.b = value;
    gt_specializer_emit(s, store, GT_KEEP_IF_USED)->written = object_of(s, offset, size);
    gt_local_memory_write(s, offset, size, value);
}

void gt_local_memory_copy(gt_specializer *s, uint32_t to, uint32_t from, uint32_t size) {
    if (!(size = (size + 3) / 4 * 4))
        return;
    gt_op op = GT_EFFECT(s->isa->frame->copy, .meaning = GT_MEANS_FRAME_FILL, .detail = size,
                         .offset = (int64_t)((uint64_t)from << 32 | to));
    gt_residual *copy = gt_specializer_emit(s, op, GT_KEEP_IF_USED);
    copy->read = object_of(s, from, size);
    copy->written = object_of(s, to, size);
    memcpy(s->bytes + to, s->bytes + from, size * sizeof *s->bytes);
}

void gt_local_memory_poison(gt_specializer *s, uint32_t offset, uint32_t size) {
    gt_op op = GT_EFFECT(s->isa->frame->poison, .meaning = GT_MEANS_FRAME_FILL, .detail = size,
                         .offset = offset);
    gt_specializer_emit(s, op, GT_KEEP_IF_USED)->written = object_of(s, offset, size);
    mark_unset(s, offset, size);
}
