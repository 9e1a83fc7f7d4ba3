// Correct kernels that carry unset bits about, or make pointers that look out of range.

//// unset-value-loaded-then-discarded kind=none n=40 size=64 expect=np.r_[x[::-1],np.zeros(24)]
__global__ void k(float* out, const float* in, int n) {
  __shared__ volatile float s[64];
  int t = threadIdx.x;
  if (t < n) s[t] = in[n - 1 - t];
  __syncthreads();
  float v = s[t];
  out[t] = t < n ? v : 0.f;
}

//// padded-struct-copied-through-shared-memory kind=none expect=x[::-1]+1
struct Entry {
  char tag;
  double value;
};
__global__ void k(float* out, const float* in, int n) {
  __shared__ Entry entries[64];
  Entry mine;
  mine.tag = 1;
  mine.value = in[threadIdx.x];
  entries[threadIdx.x] = mine;
  __syncthreads();
  Entry other = entries[n - 1 - threadIdx.x];
  out[threadIdx.x] = other.tag + other.value;
}

//// padded-struct-shuffled-as-words kind=none block=32 expect=x[::-1]+1
struct Entry {
  char tag;
  short value;
};
__global__ void k(float* out, const float* in, int n) {
  Entry entry;
  entry.tag = 1;
  entry.value = in[threadIdx.x];
  int word;
  memcpy(&word, &entry, sizeof word);
  word = __shfl_xor_sync(~0u, word, 31);
  memcpy(&entry, &word, sizeof word);
  out[threadIdx.x] = entry.tag + entry.value;
}

//// bit-fields-set-one-by-one kind=none expect=x-2
struct Packed {
  unsigned value : 5, spare : 6;
  int bias : 3;
};
__device__ void pack(Packed* to, int value) {
  to->value = value;
  to->bias = -2;
}
__global__ void k(float* out, const float* in, int n) {
  Packed packed;
  pack(&packed, in[threadIdx.x]);
  if (packed.bias < 0) out[threadIdx.x] = packed.value + packed.bias;
}

//// union-copied-with-its-short-member-set kind=none
union Cell {
  short narrow;
  double wide;
};
__device__ __noinline__ Cell make_cell(float v) {
  Cell cell;
  cell.narrow = v;
  return cell;
}
__global__ void k(float* out, const float* in, int n) {
  Cell cell = make_cell(in[threadIdx.x]);
  out[threadIdx.x] = cell.narrow;
}

//// empty-optional-returned-by-value kind=none expect=x*(x>4)
struct Maybe {
  bool present;
  float value;
};
__device__ __noinline__ Maybe if_large(float v) {
  Maybe result;
  result.present = v > 4;
  if (result.present) result.value = v;
  return result;
}
__global__ void k(float* out, const float* in, int n) {
  Maybe found = if_large(in[threadIdx.x]);
  out[threadIdx.x] = found.present ? found.value : 0;
}

//// unset-bits-masked-and-shifted-away kind=none expect=3*x
__global__ void k(float* out, const float* in, int n) {
  __shared__ unsigned words[64];
  *reinterpret_cast<unsigned char*>(&words[threadIdx.x]) = in[threadIdx.x];
  unsigned word = words[threadIdx.x];
  out[threadIdx.x] = (word & 0xff) + (word << 24 >> 24) + __byte_perm(word, 0, 0x4440);
}

//// bitmap-cleared-bit-by-bit kind=none expect=x%2
__global__ void k(float* out, const float* in, int n) {
  unsigned bitmap[2];
  int bit = in[threadIdx.x];
  for (int i = 0; i < 10; i++) i % 2 ? bitmap[n % 2] |= 1u << i : bitmap[n % 2] &= ~(1u << i);
  if (bitmap[n % 2] >> bit & 1) out[threadIdx.x] = 1;
}

//// vector-with-an-unset-fourth-part kind=none expect=3*x
__global__ void k(float* out, const float* in, int n) {
  __shared__ float4 points[64];
  int t = threadIdx.x;
  points[t].x = points[t].y = points[t].z = in[t];
  float4 point = points[t];
  out[t] = point.x + point.y + point.z;
}

//// scan-runs-on-into-the-unset-tail kind=none n=41 out=fresh expect=x.cumsum()
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  if (t < n) s[t] = in[t];
  for (int d = 1; d < 64; d *= 2) {
    __syncthreads();
    float left = t >= d ? s[t - d] : 0;
    __syncthreads();
    s[t] += left;
  }
  if (t < n) out[t] = s[t];
}

//// product-of-partial-tiles kind=none block=8,8 n=25 out=fresh
//// expect=(x.reshape(5,5)@x.reshape(5,5)).ravel()
__global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[8][8];
  int row = threadIdx.y, column = threadIdx.x;
  bool inside = row < 5 && column < 5;
  if (inside) tile[row][column] = in[row * 5 + column];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 5; i++) sum += tile[row][i] * tile[i][column];
  if (inside) out[row * 5 + column] = sum;
}

//// unset-value-stored-then-overwritten kind=none n=40 size=64 out=fresh
//// expect=np.r_[x,np.zeros(24)]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  if (t < n) s[t] = in[t];
  out[t] = s[t];
  if (t >= n) out[t] = 0;
}

//// shuffles-from-absent-lanes-are-discarded kind=none block=20 size=1 expect=[x.max()]
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  for (int d = 16; d; d /= 2) {
    float other = fmaxf(v, __shfl_down_sync(0xfffff, v, d));
    v = threadIdx.x + d < n ? other : v;
  }
  if (threadIdx.x == 0) *out = v;
}

//// set-and-used-under-the-same-condition kind=none expect=x*(x>4)
__global__ void k(float* out, const float* in, int n) {
  float kept;
  bool large = in[threadIdx.x] > 4;
  if (large) kept = in[threadIdx.x];
  __syncthreads();
  if (large && kept > 0) out[threadIdx.x] = kept;
}

//// output-written-byte-by-byte kind=none block=256 n=64 out=fresh
__global__ void k(float* out, const float* in, int n) {
  reinterpret_cast<char*>(out)[threadIdx.x] = reinterpret_cast<const char*>(in)[threadIdx.x];
}

//// range-for-over-adjacent-arrays kind=none expect=7*x
__global__ void k(float* out, const float* in, int n) {
  float first[4], second[3], sum = 0;
  for (float& v : first) v = in[threadIdx.x];
  for (float& v : second) v = in[threadIdx.x];
  for (float v : first) sum += v;
  for (float v : second) sum += v;
  out[threadIdx.x] = sum;
}

//// walked-backward-from-one-past-the-end kind=none expect=3*x+9
__device__ __noinline__ float sum_backward(const float* begin, const float* end) {
  float sum = 0;
  while (end != begin) sum += *--end;
  return sum;
}
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  float a[4] = {v, 1, 1, 1}, b[4] = {1, v, 1, 1}, c[4] = {1, 1, 1, v};
  out[threadIdx.x] = sum_backward(a, a + 4) + sum_backward(b, b + 4) + sum_backward(c, c + 4);
}

//// arrays-indexed-from-one kind=none expect=3*x
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  float before[2] = {}, own[2], after[2] = {};
  int i = threadIdx.x + 1;
  float *shared = s - 1, *local = own - 1;
  shared[i] = local[1] = local[2] = (in - 1)[i];
  (out - 1)[i] = shared[i] + local[1] + local[2] + before[n % 2] + after[n % 2];
}

//// recursion-with-pointers-to-callers-locals kind=none expect=x+10
struct Link {
  float value;
  const Link* outer;
};
__device__ float descend(const Link* outer, int depth) {
  Link here = {(float)depth, outer};
  if (depth) return descend(&here, depth - 1);
  float sum = 0;
  for (const Link* at = &here; at; at = at->outer) sum += at->value;
  return sum;
}
__global__ void k(float* out, const float* in, int n) {
  Link root = {in[threadIdx.x], nullptr};
  out[threadIdx.x] = descend(&root, 4);
}

//// one-pointer-for-several-arrays-and-spaces kind=none
__device__ float global[64];
__device__ __noinline__ float* choose(float** places, int which) { return places[which]; }
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  float small[1], large[8];
  float* places[] = {small, large + 7, s + t, global + t};
  *choose(places, t % 4) = in[t];
  out[t] = *places[t % 4];
}

//// arrays-of-sibling-scopes kind=none expect=np.where(x>4,2*x,9*x)
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  if (v > 4) {
    float few[2] = {v, v};
    for (float item : few) out[threadIdx.x] += item;
  } else {
    float many[9];
    for (float& item : many) item = v;
    for (float item : many) out[threadIdx.x] += item;
  }
}

//// struct-recovered-from-its-member kind=none expect=x+1
struct Particle {
  float mass, position[3];
};
__device__ __noinline__ float mass_of(const float* position) {
  return reinterpret_cast<const Particle*>((const char*)position - sizeof(float))->mass;
}
__global__ void k(float* out, const float* in, int n) {
  Particle particle = {in[threadIdx.x], {1, 2, 3}};
  out[threadIdx.x] = mass_of(particle.position) + particle.position[0];
}

//// pointer-rounded-up-through-an-integer kind=none
__global__ void k(float* out, const float* in, int n) {
  char raw[32];
  auto aligned = reinterpret_cast<float4*>(((unsigned long long)raw + 15) & ~15ull);
  *aligned = make_float4(0, 0, 0, in[threadIdx.x]);
  out[threadIdx.x] = aligned->w;
}

//// pointer-moved-by-the-distance-between-two-arrays kind=none expect=2*x
__global__ void k(float* out, const float* in, int n) {
  float first[4], second[4];
  long long distance = (long long)second - (long long)first;
  first[n % 4] = in[threadIdx.x];
  *reinterpret_cast<float*>((long long)&first[n % 4] + distance) = in[threadIdx.x];
  out[threadIdx.x] = first[n % 4] + second[n % 4];
}

//// lambda-and-temporaries-by-reference kind=none expect=np.maximum(x,5)+1
__device__ const float& larger(const float& a, const float& b) { return a < b ? b : a; }
__global__ void k(float* out, const float* in, int n) {
  float terms[2] = {1, 0};
  auto set = [&](const float& v) { terms[1] = v; };
  set(larger(in[threadIdx.x] + 0, 5.f));
  out[threadIdx.x] = terms[0] + terms[1];
}

//// dynamic-shared-carved-up-to-its-last-byte kind=none block=33 shared=429 expect=3*x
__global__ void k(float* out, const float* in, int n) {
  extern __shared__ double wide[];
  float* middle = reinterpret_cast<float*>(wide + n);
  char* narrow = reinterpret_cast<char*>(middle + n);
  int t = threadIdx.x;
  wide[t] = middle[t] = narrow[t] = in[t];
  out[t] = wide[t] + middle[t] + narrow[t];
}

//// const-cast-only-to-read kind=none
__device__ float first_of(float* values) { return *values; }
__global__ void k(float* out, const float* in, int n) {
  out[threadIdx.x] = first_of(const_cast<float*>(in) + threadIdx.x);
}

//// maths-on-a-tail-that-is-discarded kind=none block=16 n=63
__global__ void k(float* out, const float* in, int n) {
  float v[4];
  int first = threadIdx.x * 4;
  for (int j = 0; j < 4; j++)
    if (first + j < n) v[j] = in[first + j];
  for (int j = 0; j < 4; j++) v[j] = roundf(expf(logf(v[j])) + 0 * tanhf(sinf(v[j])));
  for (int j = 0; j < 4; j++)
    if (first + j < n) out[first + j] = v[j];
}

//// unset-integer-times-zero kind=none expect=np.r_[0,x[1:]]
__global__ void k(float* out, const float* in, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t > 0) s[t] = in[t];
  out[t] = s[t] * (t > 0);
}

//// low-byte-of-a-sum-with-unset-high-bytes kind=none expect=x+1
__global__ void k(float* out, const float* in, int n) {
  union {
    unsigned whole;
    unsigned char bytes[4];
  } packed;
  packed.bytes[0] = in[threadIdx.x];
  out[threadIdx.x] = (unsigned char)(packed.whole + 1);
}

//// value-carried-from-the-last-iteration kind=none block=1 n=8 expect=np.r_[0,x[:-1]]
__global__ void k(float* out, const float* in, int n) {
  float previous;
  for (int i = 0; i < n; i++) {
    out[i] = i > 0 ? previous : 0;
    previous = in[i];
  }
}

//// shared-scalar-read-above-its-assignment kind=none expect=np.full(n,x[0])
__device__ float first(const float* in, bool read) {
  __shared__ float kept;
  if (read) return kept;
  return kept = in[0];
}
__global__ void k(float* out, const float* in, int n) {
  if (threadIdx.x == 0) first(in, false);
  __syncthreads();
  out[threadIdx.x] = first(in, true);
}

//// variable-that-one-instance-never-sets kind=none expect=x+1
template <bool BIASED>
__device__ float apply(float v, bool biased) {
  float bias;
  if constexpr (BIASED) bias = 1;
  return biased ? v + bias : v;
}
__global__ void k(float* out, const float* in, int n) {
  out[threadIdx.x] = apply<true>(apply<false>(in[threadIdx.x], false), true);
}

//// unset-variable-passed-and-ignored kind=none
__device__ float pick(bool first, float a, float b) { return first ? a : b; }
__global__ void k(float* out, const float* in, int n) {
  float spare;
  out[threadIdx.x] = pick(n > 0, in[threadIdx.x], spare);
}
