// Outputs that the kernel does not write in full. Such a finding has no line.

//// tail-never-written kind=unwritten grid=3 block=256 n=1000 out=fresh
__global__ void k(float* out, const float* in, int n) {
  int stride = FIXED ? gridDim.x * blockDim.x : n;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) out[i] = in[i];
}

//// stencil-skips-its-border kind=unwritten out=fresh buffer=out offset=0
//// expect=np.r_[0,x[:-2]+x[2:],0]
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  bool inside = t > 0 && t < n - 1;
  if (inside) out[t] = in[t - 1] + in[t + 1];
  if (FIXED && !inside) out[t] = 0;
}

//// filter-has-no-else kind=unwritten out=fresh buffer=out expect=x*(x>4)
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  if (FIXED || v > 4) out[threadIdx.x] = v > 4 ? v : 0;
}

//// vector-copy-drops-the-remainder kind=unwritten n=70 out=fresh buffer=out offset=272
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (t < n / 4) reinterpret_cast<float4*>(out)[t] = reinterpret_cast<const float4*>(in)[t];
  if (FIXED && t < n % 4) out[n - 1 - t] = in[n - 1 - t];
}

//// block-index-forgotten kind=unwritten grid=2 out=fresh buffer=out offset=256 expect=np.ones(n)
__global__ void k(float* out, const float* in, int n) {
  out[(FIXED ? blockIdx.x * blockDim.x : 0) + threadIdx.x] = 1;
}

//// memset-given-a-count-for-a-size kind=unwritten block=1 n=16 out=fresh buffer=out offset=16
//// expect=np.zeros(n)
__global__ void k(float* out, const float* in, int n) {
  memset(out, 0, FIXED ? n * sizeof(float) : n);
}

//// only-the-low-half-of-each-element kind=unwritten out=fresh buffer=out expect=np.zeros(n)
__global__ void k(float* out, const float* in, int n) {
  short* halves = reinterpret_cast<short*>(out + threadIdx.x);
  halves[0] = 0;
  if (FIXED) halves[1] = 0;
}

//// triangle-misses-its-diagonal kind=unwritten block=8,8 out=fresh buffer=out offset=0
//// expect=np.ones(n)
__global__ void k(float* out, const float* in, int n) {
  int row = threadIdx.y, column = threadIdx.x;
  if (column < row + FIXED) out[row * 8 + column] = out[column * 8 + row] = 1;
}
