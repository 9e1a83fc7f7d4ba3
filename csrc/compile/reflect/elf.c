#include "compile/reflect/elf.h"

#include <elf.h>
#include <string.h>

typedef struct {
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
} object;

static bool read_at(const object *o, uint64_t offset, void *target, size_t size) {
    bool is_inside = offset <= o->size && size <= o->size - offset;
    if (is_inside)
        memcpy(target, o->bytes + offset, size);
    return is_inside;
}

static object open_object(const char *bytes, size_t size) {
    object o = {.bytes = bytes, .size = size};
    read_at(&o, 0, &o.header, sizeof o.header);
    return o;
}

/* Empty past the last. */
static Elf64_Shdr section_at(const object *o, size_t index) {
    Elf64_Shdr section;
    bool is_whole =
        read_at(o, o->header.e_shoff + index * sizeof section, &section, sizeof section) &&
        section.sh_offset <= o->size && section.sh_size <= o->size - section.sh_offset;
    return is_whole ? section : (Elf64_Shdr){0};
}

/* With very many sections, the first holds the header's two numbers. */
static size_t count_sections(const object *o) {
    return o->header.e_shnum ? o->header.e_shnum : section_at(o, 0).sh_size;
}

static const char *string_at(const object *o, size_t table, uint32_t offset) {
    Elf64_Shdr strings = section_at(o, table == SHN_XINDEX ? section_at(o, 0).sh_link : table);
    return offset < strings.sh_size ? o->bytes + strings.sh_offset + offset : "";
}

static gt_text find_section(const object *o, const char *name) {
    for (size_t i = 1; i < count_sections(o); i++) {
        Elf64_Shdr section = section_at(o, i);
        if (strcmp(string_at(o, o->header.e_shstrndx, section.sh_name), name) == 0)
            return (gt_text){.data = (char *)o->bytes + section.sh_offset, .size = section.sh_size};
    }
    return (gt_text){0};
}

gt_ptx_sections gt_elf_debug_sections(const char *file, size_t size) {
    object o = open_object(file, size);
    return (gt_ptx_sections){find_section(&o, ".debug_info"), find_section(&o, ".debug_abbrev"),
                             find_section(&o, ".debug_str")};
}

/* The first symbol table of this type. */
static Elf64_Shdr find_symbols(const object *o, uint32_t type) {
    for (size_t i = 1; i < count_sections(o); i++)
        if (section_at(o, i).sh_type == type)
            return section_at(o, i);
    return (Elf64_Shdr){0};
}

static bool read_symbol(const object *o, const Elf64_Shdr *table, size_t index, Elf64_Sym *symbol) {
    return index < table->sh_size / sizeof *symbol &&
           read_at(o, table->sh_offset + index * sizeof *symbol, symbol, sizeof *symbol);
}

static gt_elf_symbol_kinds kind_of(const object *o, const Elf64_Sym *symbol) {
    if (symbol->st_shndx == SHN_UNDEF)
        return GT_ELF_USED;
    if (ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && symbol->st_shndx != SHN_COMMON)
        return GT_ELF_STRONG;
    bool is_copy =
        symbol->st_shndx >= SHN_LORESERVE || section_at(o, symbol->st_shndx).sh_flags & SHF_GROUP;
    return is_copy ? GT_ELF_WEAK : GT_ELF_DEFAULT;
}

void gt_elf_list_symbols(const char *file, size_t size, gt_elf_symbol_kinds kinds, gt_arena *arena,
                         gt_strings *names) {
    object o = open_object(file, size);
    Elf64_Shdr table = find_symbols(&o, SHT_SYMTAB);
    Elf64_Sym symbol;
    for (size_t i = 0; read_symbol(&o, &table, i, &symbol); i++)
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL && (kind_of(&o, &symbol) & kinds))
            (void)GT_LIST_ADD(arena, *names,
                              gt_arena_string(arena, string_at(&o, table.sh_link, symbol.st_name)));
}

gt_elf_variables gt_elf_list_variables(const char *file, size_t size, gt_arena *arena) {
    object o = open_object(file, size);
    Elf64_Shdr table = find_symbols(&o, SHT_SYMTAB);
    Elf64_Sym symbol;
    gt_elf_variables variables = {0};
    const char *source = "";
    for (size_t i = 0; read_symbol(&o, &table, i, &symbol); i++) {
        const char *name = string_at(&o, table.sh_link, symbol.st_name);
        source = ELF64_ST_TYPE(symbol.st_info) == STT_FILE ? name : source;
        Elf64_Shdr section; /* not section_at, which refuses a .bss that is larger than the file */
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx >= SHN_LORESERVE ||
            !read_at(&o, o.header.e_shoff + symbol.st_shndx * sizeof section, &section,
                     sizeof section))
            continue;
        const char *place = string_at(&o, o.header.e_shstrndx, section.sh_name);
        bool is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
        if (strcmp(place, ".data") == 0 || strcmp(place, ".bss") == 0)
            (void)GT_LIST_ADD(
                arena, variables,
                (gt_elf_variable){name, is_local ? source : "", symbol.st_value, symbol.st_size});
    }
    return variables;
}

bool gt_elf_has_unique_symbols(const char *file, size_t size) {
    object o = open_object(file, size);
    Elf64_Shdr table = find_symbols(&o, SHT_DYNSYM);
    Elf64_Sym symbol;
    for (size_t i = 0; read_symbol(&o, &table, i, &symbol); i++)
        if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE)
            return true;
    return false;
}
