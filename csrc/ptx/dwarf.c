#include "ptx/dwarf.h"

#include <stdlib.h>
#include <string.h>

enum {
    AT_LOCATION = 0x02,
    AT_NAME = 0x03,
    AT_BYTE_SIZE = 0x0b,
    AT_BIT_OFFSET = 0x0c,
    AT_BIT_SIZE = 0x0d,
    AT_LOW_PC = 0x11,
    AT_HIGH_PC = 0x12,
    AT_CONST_VALUE = 0x1c,
    AT_UPPER_BOUND = 0x2f,
    AT_ABSTRACT_ORIGIN = 0x31,
    AT_COUNT = 0x37,
    AT_MEMBER_LOCATION = 0x38,
    AT_DECLARATION_FILE = 0x3a,
    AT_DECLARATION_LINE = 0x3b,
    AT_DECLARATION = 0x3c,
    AT_ENCODING = 0x3e,
    AT_SPECIFICATION = 0x47,
    AT_TYPE = 0x49,
    AT_CALL_FILE = 0x58,
    AT_CALL_LINE = 0x59,
    AT_LINKAGE_NAME = 0x6e,
    AT_MIPS_LINKAGE_NAME = 0x2007,
};

enum {
    FORM_ADDR = 0x01,
    FORM_BLOCK2 = 0x03,
    FORM_BLOCK4 = 0x04,
    FORM_DATA2 = 0x05,
    FORM_DATA4 = 0x06,
    FORM_DATA8 = 0x07,
    FORM_STRING = 0x08,
    FORM_BLOCK = 0x09,
    FORM_BLOCK1 = 0x0a,
    FORM_DATA1 = 0x0b,
    FORM_FLAG = 0x0c,
    FORM_SDATA = 0x0d,
    FORM_STRP = 0x0e,
    FORM_UDATA = 0x0f,
    FORM_REF_ADDR = 0x10,
    FORM_REF1 = 0x11,
    FORM_REF2 = 0x12,
    FORM_REF4 = 0x13,
    FORM_REF8 = 0x14,
    FORM_REF_UDATA = 0x15,
    FORM_SEC_OFFSET = 0x17,
    FORM_EXPRLOC = 0x18,
    FORM_FLAG_PRESENT = 0x19,
};

enum { OP_ADDRESS = 0x03, OP_PLUS_UCONST = 0x23, MAX_DEPTH = 1024 };

/* Reading past the end yields zeros and sets `broken`. A NUL follows the bytes. */
typedef struct {
    const char *bytes;
    size_t size, position;
    bool broken;
} cursor;

typedef struct {
    unsigned tag;
    bool has_children;
    size_t attributes; /* the position of its (attribute, form) pairs */
} abbreviation;

typedef struct {
    cursor info, abbreviations, strings;
    GT_LIST(abbreviation) by_code; /* code 1 comes first */
    size_t unit_start;
    unsigned version;
    gt_arena *arena;
    gt_dwarf *entries;
} reader;

static bool skip(cursor *c, uint64_t size) {
    c->broken |= size > c->size - c->position;
    c->position = c->broken ? c->size : c->position + size;
    return !c->broken;
}

static uint64_t read_fixed(cursor *c, size_t size) {
    uint64_t value = 0;
    if (skip(c, size))
        memcpy(&value, c->bytes + c->position - size, size);
    return value;
}

static inline uint64_t read_leb128(cursor *c, bool is_signed) {
    if (!is_signed && c->position < c->size && !(c->bytes[c->position] & 0x80))
        return (uint64_t)c->bytes[c->position++];
    uint64_t value = 0, byte;
    size_t shift = 0;
    do {
        byte = read_fixed(c, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* Yields a member's offset. */
static uint64_t read_block(cursor *c, uint64_t size) {
    cursor block = *c;
    skip(c, size);
    return size && read_fixed(&block, 1) == OP_PLUS_UCONST ? read_leb128(&block, false) : 0;
}

static uint64_t read_number(reader *r, uint64_t form) {
    static const uint8_t fixed_sizes[] = {
        [FORM_DATA1] = 1, [FORM_DATA2] = 2, [FORM_DATA4] = 4, [FORM_DATA8] = 8,
        [FORM_REF1] = 1,  [FORM_REF2] = 2,  [FORM_REF4] = 4,  [FORM_REF8] = 8,
        [FORM_FLAG] = 1,  [FORM_STRP] = 4,  [FORM_ADDR] = 8,  [FORM_SEC_OFFSET] = 4};
    cursor *c = &r->info;
    if (form < sizeof fixed_sizes && fixed_sizes[form])
        return read_fixed(c, fixed_sizes[form]);
    switch (form) {
    case FORM_FLAG_PRESENT:
        return 1;
    case FORM_REF_ADDR:
        return read_fixed(c, r->version == 2 ? 8 : 4);
    case FORM_SDATA:
    case FORM_UDATA:
    case FORM_REF_UDATA:
        return read_leb128(c, form == FORM_SDATA);
    case FORM_BLOCK1:
        return read_block(c, read_fixed(c, 1));
    case FORM_BLOCK2:
        return read_block(c, read_fixed(c, 2));
    case FORM_BLOCK4:
        return read_block(c, read_fixed(c, 4));
    case FORM_BLOCK:
    case FORM_EXPRLOC:
        return read_block(c, read_leb128(c, false));
    default:
        c->broken = true;
        return 0;
    }
}

/* location = OP_ADDRESS symbol [OP_PLUS_UCONST offset]; any other is of no use here */
static void read_location(cursor c, gt_dwarf_entry *entry) {
    size_t end = read_fixed(&c, 1);
    end += c.position;
    uint64_t symbol = read_fixed(&c, 1) == OP_ADDRESS ? read_fixed(&c, 8) : 0, offset = 0;
    if (c.position < end)
        offset = read_fixed(&c, 1) == OP_PLUS_UCONST ? read_leb128(&c, false) : (symbol = 0);
    if (symbol && c.position == end) {
        entry->location = symbol;
        entry->value = offset;
    }
}

/* The bound of a variable-length array is an expression, or refers to a variable. */
static bool is_constant(uint64_t form) {
    return form == FORM_DATA1 || form == FORM_DATA2 || form == FORM_DATA4 || form == FORM_DATA8 ||
           form == FORM_SDATA || form == FORM_UDATA;
}

static void read_attribute(reader *r, gt_dwarf_entry *entry, uint64_t attribute, uint64_t form) {
    const char *string = NULL;
    uint64_t number = 0;
    if (attribute == AT_LOCATION && (form == FORM_BLOCK1 || form == FORM_EXPRLOC))
        read_location(r->info, entry);
    if (form == FORM_STRING) {
        string = r->info.bytes + r->info.position;
        skip(&r->info, strlen(string) + 1);
    } else {
        number = read_number(r, form);
        if (form == FORM_STRP && number < r->strings.size)
            string = r->strings.bytes + number;
    }
    uint64_t referenced = form == FORM_REF_ADDR ? number : r->unit_start + number;
    if (attribute == AT_NAME)
        entry->name = string;
    else if (attribute == AT_LINKAGE_NAME || attribute == AT_MIPS_LINKAGE_NAME)
        entry->symbol = string;
    else if (attribute == AT_TYPE)
        entry->type_position = referenced;
    else if (attribute == AT_ABSTRACT_ORIGIN || attribute == AT_SPECIFICATION)
        entry->origin_position = referenced;
    else if (attribute == AT_LOW_PC)
        entry->start = number;
    else if (attribute == AT_HIGH_PC)
        entry->end = number;
    else if (attribute == AT_CALL_FILE)
        entry->call_file = number;
    else if (attribute == AT_CALL_LINE)
        entry->call_line = number;
    else if (attribute == AT_DECLARATION_FILE)
        entry->file = (uint32_t)number;
    else if (attribute == AT_DECLARATION_LINE)
        entry->line = (uint32_t)number;
    else if (attribute == AT_BYTE_SIZE)
        entry->size = number;
    else if (attribute == AT_BIT_SIZE)
        entry->bit_size = number;
    else if (attribute == AT_BIT_OFFSET)
        entry->bit_offset = number;
    else if (attribute == AT_ENCODING)
        entry->encoding = (unsigned)number;
    else if (attribute == AT_DECLARATION)
        entry->is_declaration = number != 0;
    else if (attribute == AT_UPPER_BOUND || attribute == AT_COUNT)
        entry->value = is_constant(form) ? number + (attribute == AT_UPPER_BOUND) : 0;
    else if (attribute == AT_CONST_VALUE || attribute == AT_MEMBER_LOCATION)
        entry->value = number;
}

/* Steps to an abbreviation's next (attribute, form) pair. False at the closing pair of zeros. */
static bool next_pair(cursor *c, uint64_t *attribute, uint64_t *form) {
    *attribute = read_leb128(c, false);
    *form = read_leb128(c, false);
    return *attribute || *form;
}

static void read_abbreviations(reader *r, uint64_t start) {
    cursor c = r->abbreviations;
    skip(&c, start);
    r->by_code.count = 0;
    for (uint64_t code, attribute, form; (code = read_leb128(&c, false)) != 0;) {
        abbreviation found = {.tag = (unsigned)read_leb128(&c, false)};
        found.has_children = read_fixed(&c, 1);
        found.attributes = c.position;
        while (next_pair(&c, &attribute, &form))
            continue;
        if (code != r->by_code.count + 1 || !GT_LIST_ADD(r->arena, r->by_code, found))
            break;
    }
}

/* entries = { code attributes [entries] } 0, up to the unit's `end` */
static gt_dwarf_entry *read_entries(reader *r, size_t end, unsigned depth) {
    gt_dwarf_entry *first = NULL, **link = &first;
    while (r->info.position < end && !r->info.broken) {
        size_t position = r->info.position;
        uint64_t code = read_leb128(&r->info, false), attribute, form;
        if (code == 0)
            break;
        gt_dwarf_entry *entry = gt_arena_allocate(r->arena, sizeof *entry);
        const abbreviation *shape = code <= r->by_code.count ? &r->by_code.items[code - 1] : NULL;
        if (!shape || depth > MAX_DEPTH || !entry || !GT_LIST_ADD(r->arena, *r->entries, entry)) {
            r->info.broken = true;
            break;
        }
        *entry = (gt_dwarf_entry){.tag = shape->tag, .position = position};
        cursor pairs = r->abbreviations;
        pairs.position = shape->attributes;
        while (next_pair(&pairs, &attribute, &form))
            read_attribute(r, entry, attribute, form);
        if (shape->has_children)
            entry->first_child = read_entries(r, end, depth + 1);
        *link = entry;
        link = &entry->sibling;
    }
    return first;
}

/* unit = length version abbreviations address_size entries */
static void read_unit(reader *r) {
    r->unit_start = r->info.position;
    size_t end = r->unit_start + 4 + read_fixed(&r->info, 4);
    r->version = (unsigned)read_fixed(&r->info, 2);
    if (r->version >= 2 && r->version <= 4) {
        read_abbreviations(r, read_fixed(&r->info, 4));
        r->info.broken |= read_fixed(&r->info, 1) != 8;
        read_entries(r, end, 0);
    }
    skip(&r->info, end - r->info.position);
}

static int compare_position(const void *position, const void *entry) {
    uint64_t a = *(const uint64_t *)position, b = (*(gt_dwarf_entry *const *)entry)->position;
    return (a > b) - (a < b);
}

static gt_dwarf_entry *entry_at(const gt_dwarf *entries, uint64_t position) {
    gt_dwarf_entry **found = position ? bsearch(&position, entries->items, entries->count,
                                                sizeof *entries->items, compare_position)
                                      : NULL;
    return found ? *found : NULL;
}

/* Names point into the sections, so those are copied to the arena. */
static cursor keep(gt_arena *arena, const gt_text *section) {
    return (cursor){gt_arena_copy(arena, section->data, section->size), .size = section->size};
}

gt_status gt_dwarf_read_sections(gt_dwarf *entries, gt_arena *arena,
                                 const gt_ptx_sections *sections, gt_error *error) {
    *entries = (gt_dwarf){0};
    reader r = {.info = keep(arena, &sections->info),
                .abbreviations = keep(arena, &sections->abbreviations),
                .strings = keep(arena, &sections->strings),
                .arena = arena,
                .entries = entries};
    while (!arena->failed && !r.info.broken && r.info.position < r.info.size)
        read_unit(&r);
    if (arena->failed)
        return GT_FAIL_MEMORY(error);
    if (r.info.broken || (r.info.size && entries->count == 0))
        return GT_FAIL(
            error, GT_ERROR_BACKEND,
            "cannot read this compiler's debug information; try CUDA 12 or 13, with g++");
    for (size_t i = 0; i < entries->count; i++) {
        gt_dwarf_entry *entry = entries->items[i];
        entry->type = entry_at(entries, entry->type_position);
        entry->origin = entry_at(entries, entry->origin_position);
    }
    return GT_OK;
}
