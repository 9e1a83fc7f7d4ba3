/* nvcc's host compiler reads this first in each unit, even before CUDA's own headers. */
#ifdef __CUDACC__

/* nvcc names a unit's private kernels and variables after its first public definition. If there is
 * none, it uses a number that differs from run to run, and the optimised and the -G code would
 * disagree. */
extern char GPUTEST_UNIT;
char GPUTEST_UNIT = 1;

/* When optimising, glibc defines vprintf inline, which would collide with the one in
 * console_printf.cuh. So it is given another name, until the unit's own text begins. <cstdio>
 * still needs something of this name, which with C++ linkage is another function. */
#ifdef __CUDA_ARCH__
int vprintf(const char*, __builtin_va_list);
#define vprintf gputest_libc_vprintf
#endif

#endif
