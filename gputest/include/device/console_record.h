/* How a printf call is recorded on the device, to be formatted on the host. Both sides include
 * this.
 *
 * The console is an array of 64-bit words, all zero before a launch. Word 0 is set if a record did
 * not fit, and the records follow:
 *
 *   record   = header format { argument }
 *   header   = the record's length in words, with GT_CONSOLE_COMPLETE once all of it is written
 *   format   = string
 *   argument = one word, or a string for %s
 *   string   = its bytes and a NUL, padded to whole words */
#ifndef GT_CONSOLE_RECORD_H
#define GT_CONSOLE_RECORD_H

#ifdef __CUDACC__
#define GT_CONSOLE_FUNCTION static __device__ __forceinline__
#else
#define GT_CONSOLE_FUNCTION static inline
#endif

#define GT_CONSOLE_VARIABLE "gputest_console"
#define GT_CONSOLE_COMPLETE (1ull << 63)

/* The value of that variable, which the worker sets. Addresses are the device's. */
typedef struct {
  unsigned long long words, capacity;
  unsigned long long used; /* the address of a counter of the words given to records */
} gputest_console_link;

/* conversion = "%" { flag } [width] ["." precision] { length } letter */
typedef struct {
  const char* length; /* where the length modifiers start */
  const char* end;
  int stars;     /* the int arguments that come first, for a width or a precision of "*" */
  int precision; /* -1 if there is none, and -2 if it is the last of those arguments */
  int size;      /* of the argument: 4, 8, or 0 if the letter takes none */
  char letter;
} gputest_conversion;

GT_CONSOLE_FUNCTION int gputest_is_one_of(char c, const char* choices) {
  while (*choices && *choices != c) choices++;
  return *choices != 0;
}

/* `next` follows the percent sign. */
GT_CONSOLE_FUNCTION gputest_conversion gputest_read_conversion(const char* next) {
  gputest_conversion found = {0, 0, 0, -1, 0, 0};
  while (gputest_is_one_of(*next, "-+ #0")) next++;
  found.stars = *next == '*';
  for (next += found.stars; !found.stars && *next >= '0' && *next <= '9';) next++;
  if (next[0] == '.' && next[1] == '*') {
    found.stars++;
    found.precision = -2;
    next += 2;
  } else if (*next == '.') {
    for (found.precision = 0, next++; *next >= '0' && *next <= '9'; next++)
      if (found.precision < 100000000) found.precision = 10 * found.precision + (*next - '0');
  }
  int wide = 0;
  for (found.length = next; gputest_is_one_of(*next, "hlLzjt"); next++) wide |= *next != 'h';
  found.letter = *next;
  found.end = next + (*next != 0);
  if (gputest_is_one_of(found.letter, "diouxX"))
    found.size = wide ? 8 : 4;
  else if (gputest_is_one_of(found.letter, "cspfFeEgGaA"))
    found.size = found.letter == 'c' ? 4 : 8;
  return found;
}

#endif
