// Writes to an argument that points to const.

//// input-used-as-scratch kind=const-write n=64 expect=x+1
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x] + 1;
  if (!FIXED) const_cast<float*>(in)[threadIdx.x] = v;  // HERE
  out[threadIdx.x] = v;
}

//// helper-clamps-in-place kind=const-write buffer=in expect=np.minimum(x,5)
__device__ float clamp(float* v) {
  if (*v > 5) *v = 5;  // HERE
  return *v;
}
__global__ void k(float* out, const float* in, int n) {
  float copy = in[threadIdx.x];
  out[threadIdx.x] = clamp(FIXED ? &copy : (float*)&in[threadIdx.x]);
}

//// ping-pong-writes-back-into-the-input kind=const-write buffer=in expect=4*x
__device__ float spare[64];
__global__ void k(float* out, const float* in, int n) {
  float *from = (float*)in, *to = spare;
  for (int pass = 0; pass < 2; pass++) {
    to[threadIdx.x] = 2 * from[threadIdx.x];  // HERE
    float* next = FIXED ? out : from;
    from = to;
    to = next;
  }
}

//// atomic-given-the-wrong-array kind=const-write size=1 buffer=in offset=0 expect=[n]
__global__ void k(float* out, const float* in, int n) {
  atomicAdd(FIXED ? out : (float*)in, 1.f);  // HERE
}

//// sentinel-stored-in-the-input kind=const-write block=1 n=16 size=1 buffer=in offset=60
//// expect=[n-1]
__global__ void k(float* out, const float* in, int n) {
  if (!FIXED) const_cast<float*>(in)[n - 1] = 0;  // HERE
  int i = 0;
  while (in[i] != 0 && (!FIXED || i < n - 1)) i++;
  *out = i;
}

//// sign-flipped-through-a-byte-pointer kind=const-write block=1 buffer=in offset=3 expect=-x
__global__ void k(float* out, const float* in, int n) {
  *out = *in;
  unsigned char* bytes = (unsigned char*)(FIXED ? out : in);
  bytes[3] ^= 0x80;  // HERE
}
