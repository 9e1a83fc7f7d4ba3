struct Body {
  float x, y, vx, vy;
  __device__ Body() {}
  __device__ Body(float x, float y) : x(x), y(y), vx(0), vy(1) {}
  __device__ Body(const Body& other) : x(other.x), y(other.y), vx(other.vx), vy(other.vy) {}
  __device__ void move(float dt) {
    x += dt * vx;
    y += dt * vy;
  }
  __device__ float at(int) { return 1; }
  __device__ float at(int) const { return 2; }
  __device__ Body operator+(const Body& other) const { return Body(x + other.x, y + other.y); }
  __device__ bool operator<(const Body& other) const { return x < other.x; }
};

struct CountPixel {
  int width;
  int* counts;
  __device__ CountPixel(int width, int* counts) : width(width), counts(counts) {}
  __device__ void operator()(const Body& b) const {
    atomicAdd(&counts[int(b.y) * width + int(b.x)], 1);
  }
};

struct Negate {
  template <class T>
  __device__ T operator()(T x) const {
    return -x;
  }
};

template <class T>
struct Scale {
  T factor;
  __device__ explicit Scale(const T& by) : factor(by) {}
  __device__ T operator()(T x) const { return factor * x; }
};

struct Shifted : Scale<int> {
  int shift;
  __device__ Shifted(int by, int shift) : Scale<int>(by), shift(shift) {}
};

struct Which {
  int chosen;
  __device__ Which(int) : chosen(1) {}
  __device__ Which(float) : chosen(2) {}
  __device__ Which(const float* table) : chosen(3 + table[0]) {}
  __device__ Which(float2) : chosen(4) {}
  __device__ Which(short, long) : chosen(5) {}
  __device__ Which(long, short) : chosen(6) {}
};

struct Plain {
  int n;
  double x;
};

struct Flags {
  unsigned low : 3, high : 5;
  __device__ Flags(int all) : low(all % 8), high(all / 8) {}
  __device__ int get() const { return high; }
};

struct Shape {
  __device__ virtual float area() const { return 0; }
};
struct Holder {
  int n;
  Shape shape;
};
struct Declared;
struct Wide {
  __int128 n;
};
