// Accesses at an address that is no multiple of their size.

//// vector-load-off-alignment kind=misaligned block=32 n=256 size=32
//// expect=x[4:132].reshape(32,4).sum(1)
__global__ void k(float* out, const float* in, int n) {
  float4 v = reinterpret_cast<const float4*>(in + (FIXED ? 4 : 1))[threadIdx.x];  // HERE
  out[threadIdx.x] = v.x + v.y + v.z + v.w;
}

//// odd-pitch-under-a-vector-store kind=misaligned block=8 size=32
//// expect=np.c_[x,x,0*x,0*x].ravel()
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  float* row = out + threadIdx.x * (FIXED ? 4 : 3);
  *reinterpret_cast<float2*>(row) = make_float2(v, v);  // HERE
}

//// vector-copied-to-an-odd-element kind=misaligned block=8 n=16 size=18 expect=np.r_[0,0,x]
__global__ void k(float* out, const float* in, int n) {
  float2* to = reinterpret_cast<float2*>(out + 1 + FIXED);
  to[threadIdx.x] = reinterpret_cast<const float2*>(in)[threadIdx.x];  // HERE
}

//// doubles-follow-an-odd-count-of-floats kind=misaligned block=33 shared=400
__global__ void k(float* out, const float* in, int n) {
  extern __shared__ __align__(8) float pool[];
  double* wide = reinterpret_cast<double*>(pool + n + FIXED);
  out[threadIdx.x] = wide[threadIdx.x] = in[threadIdx.x];  // HERE
}

//// word-read-from-a-packed-record kind=misaligned expect=x+7
__device__ __align__(4) unsigned char record[8] = {1, 7, 0, 0, 0};
__global__ void k(float* out, const float* in, int n) {
  int length;
  if (FIXED) memcpy(&length, record + 1, sizeof length);
  if (!FIXED) length = *reinterpret_cast<int*>(record + 1);  // HERE
  out[threadIdx.x] = in[threadIdx.x] + length;
}

//// wide-atomic-on-an-odd-word kind=misaligned size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(8) unsigned words[4];
  if (threadIdx.x < 4) words[threadIdx.x] = 0;
  __syncthreads();
  auto total = reinterpret_cast<unsigned long long*>(words + 1 + FIXED);
  atomicAdd(total, (unsigned long long)in[threadIdx.x]);  // HERE
  __syncthreads();
  if (threadIdx.x == 0) *out = words[2];
}

//// half-word-at-an-odd-byte-of-a-local kind=misaligned
__global__ void k(float* out, const float* in, int n) {
  __align__(4) unsigned char packet[8] = {};
  int header = n / 64 + FIXED;
  *reinterpret_cast<unsigned short*>(packet + header) = in[threadIdx.x];  // HERE
  out[threadIdx.x] = packet[header];
}

//// padded-tile-read-as-vectors kind=misaligned block=8 expect=4*x
__global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(16) float tile[8][FIXED ? 8 : 5];
  for (int i = 0; i < 4; i++) tile[threadIdx.x][i] = in[threadIdx.x];
  float4 v = *reinterpret_cast<float4*>(tile[threadIdx.x]);  // HERE
  out[threadIdx.x] = v.x + v.y + v.z + v.w;
}
