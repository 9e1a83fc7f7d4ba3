/* Parses PTX texts from its input, where NULs divide them, and prints a line about each. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "ptx/syntax.h"

static void print_variable(const gt_ptx_variable* variable) {
  printf("%s=", variable->name);
  for (uint64_t i = 0; i < variable->initial_size; i++)
    printf("%02x", (unsigned char)variable->initial[i]);
  printf("/%llu ", (unsigned long long)variable->size);
}

static void print_function(const gt_ptx_function* function) {
  printf("%s:", function->name);
  for (size_t i = 0; i < function->body.count; i++) {
    const gt_ptx_instruction* instruction = &function->body.items[i];
    printf(" %.*s", (int)instruction->name.size, instruction->name.start);
    for (const gt_ptx_place* place = instruction->place; place; place = place->caller)
      printf("@%s:%u", place->file->name ? place->file->name : "?", place->line);
  }
}

int main(void) {
  gt_text input = {0};
  if (!gt_file_read_to_end(0, &input)) return 1;
  for (const char* text = input.data; text < input.data + input.size; text += strlen(text) + 1) {
    gt_arena arena = {0};
    gt_ptx_unit unit;
    gt_error error;
    if (gt_ptx_parse(&unit, &arena, text, &error) != GT_OK) {
      printf("%s", error.message);
    } else {
      for (size_t i = 0; i < unit.variables.count; i++) print_variable(unit.variables.items[i]);
      for (size_t i = 0; i < unit.functions.count; i++) print_function(unit.functions.items[i]);
    }
    putchar(0);
    gt_arena_free(&arena);
  }
  gt_text_free(&input);
  return 0;
}
