__global__ void collatz(int* steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
  for (unsigned n = i + 1; n != 1; ++count) {
    if (n % 2) {
      n = 3 * n + 1;
    } else {
      n /= 2;
    }
  }
  steps[i] = count;
}

__global__ void nested_loops(int* out, const int* in) {
  int x = in[threadIdx.x], sum = 0;
  for (int i = 0; i < x % 11; ++i) {
    if ((x + i) % 3 == 0) continue;
    int j = 0;
    do {
      if (i * j > x % 17) break;
      sum += i ^ j;
      if (sum > 60) {
        out[threadIdx.x] = -sum;
        return;
      }
    } while (++j < x % 7);
  }
  out[threadIdx.x] = sum;
}

// A dense switch in a loop, which compilers turn into a jump table.
__global__ void stack_machine(unsigned* out, const unsigned char* programs, int length) {
  unsigned a = threadIdx.x, b = 1;
  for (int at = 0; at < length; ++at) {
    switch (programs[threadIdx.x * length + at]) {
      case 0:
        a += b;
        break;
      case 1:
        a -= b;
        break;
      case 2:
        a *= b | 1;
        break;
      case 3:
        a /= b | 1;
        break;
      case 4:
        b = a % 1009;
        break;
      case 5:
        a ^= b << 7;
        break;
      case 6:
        a = ~a;
        break;
      case 7:
        b += 12345;
        break;
      case 8:
        a = min(a, b) + 3;
        break;
      case 9:
        b = max(a, b) - 3;
        break;
      case 10:
        b = __popc(a);
        break;
      case 11:
        a = a << 5 | a >> 27;
        break;
      case 12:
        a += 1;
        [[fallthrough]];
      case 13:
        a *= 3;
        [[fallthrough]];
      case 14:
        b ^= a;
        break;
      case 15:
        if (a & 1) ++at;
        break;
      case 16:
      case 17:
        continue;
      default:
        b = 7;
    }
    a += at;
  }
  out[threadIdx.x] = a ^ b;
}

__global__ void sparse_switch(int* out, const long long* in) {
  int& result = out[threadIdx.x];
  switch (in[threadIdx.x]) {
    case -(1LL << 40):
      result = 1;
      break;
    case -1:
      result = 2;
      break;
    case 0:
      result = 3;
      break;
    case 1000:
      result = 4;
      break;
    case 1LL << 32:
      result = 5;
      break;
    default:
      result = 0;
  }
}

// The loop has two entries, so it is irreducible.
__global__ void two_entries(unsigned* out, const int* in) {
  int left = in[threadIdx.x] % 23;
  unsigned value = threadIdx.x;
  if (in[threadIdx.x] & 32) goto second;
first:
  value = value * 3 + 1;
  if (--left <= 0) goto done;
second:
  value ^= value >> 3;
  if (--left > 0) goto first;
done:
  out[threadIdx.x] = value;
}

__global__ void duffs_device(int* out, const int* in) {
  int count = threadIdx.x + 1, rounds = (count + 3) / 4, sum = 0;
  switch (count % 4) {
    case 0:
      do {
        sum += *in++;
        case 3:
          sum += *in++;
        case 2:
          sum += *in++;
        case 1:
          sum += *in++;
      } while (--rounds > 0);
  }
  out[threadIdx.x] = sum;
}

// Reading past `n`, or dividing by zero, is avoided only by the order of evaluation.
__global__ void short_circuit(bool* out, const int* in, int n) {
  int i = threadIdx.x;
  out[i] = i >= n || (in[i] % 5 != 0 && 100 / (in[i] % 5) > 30);
}

struct Trace {
  int* log;
  int digit;
  __device__ ~Trace() { *log = *log * 10 + digit; }
};

__global__ void destructors(int* out) {
  int* log = out + threadIdx.x;
  *log = 0;
  Trace outer{log, 1};
  if (threadIdx.x % 4 == 0) return;
  for (int i = 0; i < 2; ++i) {
    Trace inner{log, 2 + i};
    if (threadIdx.x % 4 == 1) break;
    if (threadIdx.x % 4 == 2) continue;
    Trace innermost{log, 9};
  }
}
