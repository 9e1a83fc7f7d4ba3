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

struct Stack {
  int count, items[4];
  __device__ Stack() : count(0) {}
};

struct Precision {
  int bytes;
  __device__ Precision(float) : bytes(4) {}
  __device__ Precision(double) : bytes(8) {}
  __device__ Precision(int) : bytes(-4) {}
  __device__ Precision(size_t) : bytes(-8) {}
};

struct Span {
  const float* first;
  __device__ Span(const float* first) : first(first) {}
  __device__ Span rest() const { return Span(first + 1); }
  __device__ float pop() { return *first++; }
};

__constant__ float table[2];
struct Lookup {
  const float* values;
  __device__ Lookup() : values(table) {}
};

__device__ int identity(int x) { return x; }
struct Indirect {
  int (*f)(int);
  __device__ Indirect() : f(identity) {}
  __device__ int operator()(int x) const { return f(x); }
};

template <int N>
struct Chain : Chain<N - 1> {
  int link;
};
template <>
struct Chain<0> {
  int link;
  __device__ int get() const { return link; }
};
struct Row {
  int tag;
  float cells[2];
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
