// Compiled ahead of the user's source, to stand in for the driver's printf.
// The driver's buffer wraps around silently, and its contents are lost when a kernel is killed.
// This one reports when it is full, and is in host memory that the Python process can read even
// after a crash. The compiler turns each printf into a call of vprintf, and drops this definition
// if there is none.
#pragma once
#ifdef __GNUC__
#pragma GCC system_header  // the user's warnings are not for this
#endif

#include "console_record.h"

__device__ gputest_console_link gputest_console;

// In nvcc's pass for the host, this vprintf would clash with the C library's.
#if defined(__CUDA_ARCH__) || !defined(__NVCC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 338  // <stdio.h> has a vprintf too, for the host

namespace gputest_detail {

typedef unsigned long long word;

// Counts words, and stores those that fall below `limit`.
struct recorder {
  volatile word* words;
  word size, limit;

  __device__ void add(word value) {
    if (size < limit) words[size] = value;
    size++;
  }

  __device__ void add_string(const char* string, unsigned longest) {
    word packed = 0;
    for (unsigned i = 0; i < longest && string[i]; i++) {
      packed |= (word)(unsigned char)string[i] << 8 * (i % 8);
      if (i % 8 == 7) {
        add(packed);
        packed = 0;
      }
    }
    add(packed);
  }
};

// Each argument is aligned to its own size.
__device__ inline word next_argument(const char*& arguments, int size) {
  if (!arguments) return 0;
  arguments += (0 - (word)arguments) & (size - 1);
  word value = size == 4 ? *(const unsigned*)arguments : *(const word*)arguments;
  arguments += size;
  return value;
}

// Returns the number of arguments, as CUDA's printf does.
__device__ inline int record(recorder& out, const char* format, const char* arguments) {
  int count = 0;
  out.add_string(format, ~0u);
  while (*format) {
    if (*format++ != '%') continue;
    gputest_conversion conversion = gputest_read_conversion(format);
    format = conversion.end;
    if (conversion.size == 0) continue;
    int star = 0;
    for (int i = 0; i < conversion.stars; i++) out.add(star = (int)next_argument(arguments, 4));
    word value = next_argument(arguments, conversion.size);
    if (conversion.letter == 's')
      out.add_string(value ? (const char*)value : "(null)",
                     conversion.precision == -2 ? star : conversion.precision);
    else
      out.add(value);
    count += conversion.stars + 1;
  }
  return count;
}

extern "C" __device__ __noinline__ int vprintf(const char* format, void* arguments) {
  if (!format || !gputest_console.words) return -1;
  volatile word* console = (word*)gputest_console.words;
  recorder out = {0, 1, 0};
  int count;
#pragma unroll 1
  for (;;) {  // once to measure, and once to write
    count = record(out, format, (const char*)arguments);
    if (out.words) break;
    word start = 1 + atomicAdd((word*)gputest_console.used, out.size);
    if (start + out.size > gputest_console.capacity) {
      if (start <= gputest_console.capacity) console[0] = 1;
      return count;
    }
    out.words = console + start;
    out.words[0] = out.limit = out.size;
    out.size = 1;
  }
  out.words[0] = out.limit | GT_CONSOLE_COMPLETE;
  return count;
}

}  // namespace gputest_detail

#pragma nv_diagnostic pop
#endif
