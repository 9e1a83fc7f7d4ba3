using Signed = __int128;
using Unsigned = unsigned __int128;

__device__ Unsigned load(const unsigned long long* words) {
  return Unsigned(words[2 * threadIdx.x + 1]) << 64 | words[2 * threadIdx.x];
}

__device__ __noinline__ void store(unsigned long long* words, int row, Unsigned value) {
  reinterpret_cast<Unsigned*>(words)[row * blockDim.x + threadIdx.x] = value;
}

__global__ void arithmetic(unsigned long long* out, const unsigned long long* left,
                           const unsigned long long* right) {
  Unsigned a = load(left), b = load(right);
  int shift = threadIdx.x % 128;
  store(out, 0, a + b);
  store(out, 1, a - b);
  store(out, 2, a * b);
  store(out, 3, a / b);
  store(out, 4, a % b);
  store(out, 5, Signed(a) / Signed(b));
  store(out, 6, Signed(a) % Signed(b));
  store(out, 7, a << shift);
  store(out, 8, a >> shift);
  store(out, 9, Signed(a) >> shift);
  store(out, 10, (a < b) + 2 * (Signed(a) < Signed(b)));
}

__global__ void through_double(double* rounded, unsigned long long* back,
                               const unsigned long long* in) {
  rounded[threadIdx.x] = double(Signed(load(in)) / 2);
  store(back, 0, Signed(rounded[threadIdx.x]));
}

struct Fields {
  int low : 5;
  unsigned middle : 13;
  long long high : 41;
};

__device__ __noinline__ void decrement(Fields& fields) {
  --fields.low;
  --fields.middle;
  --fields.high;
}

__global__ void bit_fields(long long* out, const long long* in) {
  long long x = in[threadIdx.x];
  Fields fields;
  fields.low = x % 16;
  fields.middle = x;
  fields.high = x >> 24;
  decrement(fields);
  out[3 * threadIdx.x] = fields.low;
  out[3 * threadIdx.x + 1] = fields.middle;
  out[3 * threadIdx.x + 2] = fields.high;
}
