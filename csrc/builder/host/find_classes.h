/* Finds the members of the classes that the user's own files define, in tokens of preprocessed C++.
 * Like find_functions.h, which calls it, it is approximate. All lives in the caller's arena. */
#pragma once

#include "base/table.h"
#include "compile/source/snapshot.h"

typedef struct {
    const char *name; /* "" if it has none */
    gt_strings type;  /* its tokens */
} gt_found_parameter;

typedef enum {
    GT_FOUND_CONSTRUCTOR,
    GT_FOUND_DESTRUCTOR,
    GT_FOUND_METHOD,
    GT_FOUND_STATIC_METHOD, /* or a function outside any class */
    GT_FOUND_FIELD,
    GT_FOUND_INHERITED, /* `using Base::name;` */
    GT_FOUND_TYPE,      /* a nested class, an enum or an alias */
    GT_FOUND_CONSTANT,  /* a static data member */
} gt_found_member_kind;

typedef struct {
    gt_found_member_kind kind;
    const char *name;
    GT_LIST(gt_found_parameter) parameters;
    size_t required;       /* the parameters with no default */
    gt_strings definition; /* the tokens that an alias or a constant stands for */
    bool is_public, is_const;
    bool is_inline; /* or pure virtual, so that no file has to define it */
    bool is_on_device, is_defaulted;
    bool is_uncertain; /* the scan cannot tell what it takes, or where it runs */
} gt_found_member;

/* A class or a class template; or else an alias or an explicit instantiation, which has only the
 * fields up to `instance_of`. */
typedef struct gt_found_class {
    const char *name;
    const char *spelling; /* with its namespaces and outer classes */
    const char *scope;    /* its namespaces, such as "a::b::" */
    const gt_snapshot_file *file;
    size_t unit;
    const char *instance_of; /* a class's unqualified name, or NULL */
    const struct gt_found_class *outer;
    GT_LIST(gt_found_parameter) template_parameters; /* a pack's type ends in "." */
    gt_strings bases;                                /* the unqualified names of the public ones */
    GT_LIST(gt_found_member) members;                /* except for device code and templates */
    GT_LIST(gt_found_member) callables; /* every constructor and operator(), in either space */
    gt_digest digest;                   /* of its body */
    bool may_be_object;                 /* rather than plain data */
    bool has_bases, has_virtuals, has_destructor;
    bool lives_on_device; /* its destructor or a virtual function is device code */
} gt_found_class;

/* Start with only `arena` set. */
typedef struct {
    gt_arena *arena;
    size_t unit; /* that is being read */
    GT_LIST(gt_found_class *) all;
    gt_table definitions; /* for "Class::member" or "Class::~", the unit that defines it */
} gt_found_classes;

/* Where a declaration is. */
typedef struct {
    const char *scope;
    const gt_snapshot_file *file;
} gt_found_place;

/* Takes a declaration at namespace scope: the tokens before any braces, and those within, which are
 * NULL if there are no braces. */
void gt_found_classes_add(gt_found_classes *classes, gt_found_place place, const gt_strings *head,
                          const gt_strings *body);

/* The unit that defines this member outside its class, or NULL. */
const size_t *gt_found_classes_definition(const gt_found_classes *classes,
                                          const gt_found_class *owner,
                                          const gt_found_member *member);

/* Reads the parameters that follow the "(" at `open`. False if no wrapper can take them. */
bool gt_found_member_read_parameters(gt_found_member *member, const gt_strings *tokens, size_t open,
                                     gt_arena *arena);

/* Whether a declaration exists on the host. The preprocessor has turned __device__ and the like
 * into attributes. */
bool gt_found_is_for_host(const gt_strings *attributes);

/* The last name outside any angle brackets: "B" of "a::B<c::D>". */
const char *gt_found_last_name(const gt_strings *tokens);
