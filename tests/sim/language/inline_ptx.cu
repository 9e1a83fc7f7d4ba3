// Both copies of this declare the same label and registers.
__device__ __forceinline__ unsigned common_divisor(unsigned a, unsigned b) {
  asm("{\n"
      "  .reg .pred done;\n"
      "  .reg .u32 rest;\n"
      "again:\n"
      "  setp.eq.u32 done, %1, 0;\n"
      "  @done bra finished;\n"
      "  rem.u32 rest, %0, %1;\n"
      "  mov.u32 %0, %1;\n"
      "  mov.u32 %1, rest;\n"
      "  bra again;\n"
      "finished:\n"
      "}"
      : "+r"(a), "+r"(b));
  return a;
}

__global__ void labels(unsigned* data) {
  unsigned x = data[threadIdx.x];
  data[threadIdx.x] = common_divisor(x, 360) + 1000 * common_divisor(77, x);
}

__global__ void nested_scopes(unsigned* data) {
  asm("{ .reg .u32 t, u<2>;  // t is shadowed twice\n"
      "  add.u32 t, %0, 1;\n"
      "  { .reg .u32 t; mul.lo.u32 t, %0, 0x10;\n"
      "    { .reg .u64 t; mov.u64 t, 0b101; cvt.u32.u64 u1, t; }\n"
      "    add.u32 u0, t, u1; }\n"
      "  /* the outer t again */ mad.lo.u32 %0, t, 010, u0; }"
      : "+r"(data[threadIdx.x]));
}

__global__ void predicated(unsigned* out, const unsigned* in, int n) {
  asm volatile(
      "{ .reg .pred inside, low, high, odd;\n"
      "  .reg .u32 x, bit;\n"
      "  setp.lt.s32 inside, %2, %3;\n"
      "  mov.u32 x, 7;\n"
      "  @inside ld.u32 x, [%1];\n"
      "  and.b32 bit, x, 1;\n"
      "  setp.ne.u32 odd, bit, 0;\n"
      "  setp.lt.and.u32 low|high, x, 5000, !odd;\n"
      "  @low add.u32 x, x, 100000;\n"
      "  @high shr.u32 x, x, 1;\n"
      "  @!inside not.b32 x, x;\n"
      "  st.u32 [%0], x;\n"
      "  @odd exit;\n"
      "  red.add.u32 [%0], 1; }" ::"l"(out + threadIdx.x),
      "l"(in + threadIdx.x), "r"(threadIdx.x), "r"(n)
      : "memory");
}

__global__ void vector_registers(float4* data) {
  asm volatile(
      "{ .reg .v4 .f32 v;\n"
      "  .reg .v2 .f32 pair;\n"
      "  .reg .f32 first, second;\n"
      "  ld.global.v4.f32 v, [%0];\n"
      "  mov.v2.f32 pair, {v.w, v.z};\n"
      "  mov.v2.f32 {first, second}, pair;\n"
      "  mul.f32 second, second, 0f40000000;\n"
      "  st.global.v4.f32 [%0], {first, second, v.g, v.r}; }" ::"l"(
          __cvta_generic_to_global(data + threadIdx.x))
      : "memory");
}

__global__ void pack_and_unpack(unsigned long long* data) {
  asm("{ .reg .b16 a, b, c, d;\n"
      "  .reg .b32 low, high;\n"
      "  mov.b64 {a, b, c, d}, %0;\n"
      "  mov.b64 {_, high}, %0;\n"
      "  mov.b32 low, {b, a};\n"
      "  mov.b64 %0, {high, low}; }"
      : "+l"(data[threadIdx.x]));
}

__global__ void carry_chain(uint4* sums, const uint4* in) {
  uint4 a = sums[threadIdx.x], b = in[threadIdx.x];
  asm("add.cc.u32 %0, %0, %4; addc.cc.u32 %1, %1, %5; addc.cc.u32 %2, %2, %6; addc.u32 %3, %3, %7;"
      : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w)
      : "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w));
  sums[threadIdx.x] = a;
}

__global__ void shuffle_with_predicate(unsigned* data) {
  unsigned x = data[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    asm volatile(
        "{ .reg .u32 below; .reg .pred found;\n"
        "  shfl.sync.up.b32 below|found, %0, %1, 0, -1;\n"
        "  @found add.u32 %0, %0, below; }"
        : "+r"(x)
        : "r"(step));
  }
  data[threadIdx.x] = x;
}

__global__ void own_variables(unsigned* data) {
  asm volatile(
      "{ .shared .align 4 .u32 cells[64];\n"
      "  .local .align 8 .u32 pair[2];\n"
      "  .reg .u32 base, at;\n"
      "  mov.u32 base, cells;\n"
      "  mad.lo.u32 at, %1, 4, base;\n"
      "  st.shared.u32 [at], %0;\n"
      "  bar.sync 0;\n"
      "  ld.shared.u32 at, [cells+4*63];\n"
      "  st.local.v2.u32 [pair], {%0, at};\n"
      "  ld.local.u32 base, [pair+4];\n"
      "  add.u32 %0, %0, base; }"
      : "+r"(data[threadIdx.x])
      : "r"(threadIdx.x)
      : "memory");
}

__global__ void jump_table(unsigned* data) {
  asm("{ .reg .u32 which;\n"
      "  rem.u32 which, %0, 3;\n"
      "  targets: .branchtargets zero, one, two;\n"
      "  brx.idx which, targets;\n"
      "zero: add.u32 %0, %0, 10;\n"
      "one: shl.b32 %0, %0, 1; bra end;\n"
      "two: mov.u32 %0, WARP_SZ;\n"
      "end: }"
      : "+r"(data[threadIdx.x]));
}
