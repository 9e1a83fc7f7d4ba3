struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
  __device__ virtual int corners() const { return 0; }
};

__device__ int destroyed;

struct Square : Shape {
  int side;
  __device__ explicit Square(int side) : side(side) {}
  __device__ ~Square() override { atomicAdd(&destroyed, 1); }
  __device__ int area() const override { return side * side; }
  __device__ int corners() const override { return 4; }
};

struct Ring : Shape {
  int radius;
  __device__ explicit Ring(int radius) : radius(radius) {}
  __device__ int area() const override { return 3 * radius * radius; }
};

struct Labelled {
  int label = 7;
  __device__ virtual int read() const { return label; }
};

// Its Shape is not at offset 0, so calls through a Shape* adjust `this`.
struct Cube : Labelled, Square {
  __device__ explicit Cube(int side) : Square(side) {}
  __device__ int area() const override { return 6 * Square::area() + read(); }
  __device__ int corners() const override { return 8; }
};

__device__ __noinline__ int2 describe(const Shape& shape) {
  return {shape.area(), shape.corners()};
}

__global__ void on_the_stack(int2* out) {
  int i = threadIdx.x;
  Square square(i);
  Ring ring(i);
  Cube cube(i);
  const Shape* all[] = {&square, &ring, &cube};
  out[i] = describe(*all[i % 3]);
}

__device__ Shape* shapes[96];

__global__ void make_shapes() {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 3 == 0) shapes[i] = new Square(i);
  if (i % 3 == 1) shapes[i] = new Ring(i);
  if (i % 3 == 2) shapes[i] = new Cube(i);
}

__global__ void use_shapes(int2* out) { out[threadIdx.x] = describe(*shapes[threadIdx.x]); }
__global__ void delete_shapes() { delete shapes[95 - threadIdx.x]; }

struct Base {
  int value;
  __device__ virtual int get() const { return value; }
};
struct Left : virtual Base {
  __device__ int get() const override { return -value; }
};
struct Right : virtual Base {
  __device__ void grow() { value += 10; }
};
struct Diamond : Left, Right {};

__device__ __noinline__ int grow_and_get(Right& right) {
  right.grow();
  return right.get();
}

__global__ void virtual_bases(int* out) {
  Diamond diamond;
  Right right;
  diamond.value = right.value = threadIdx.x;
  out[threadIdx.x] = grow_and_get(threadIdx.x % 2 ? diamond : right);
}

struct Node {
  Node* next;
  int value;
};

__global__ void linked_lists(int* sums, bool* aligned) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  Node* head = nullptr;
  aligned[i] = true;
  for (int k = 0; k < i % 6; ++k) {
    Node* node = static_cast<Node*>(malloc(sizeof(Node) + i % 29));
    if (reinterpret_cast<size_t>(node) % 16) aligned[i] = false;
    *node = {head, i + k};
    head = node;
  }
  __syncthreads();
  while (head) {
    Node* next = head->next;
    sum += head->value;
    free(head);
    head = next;
  }
  free(head);
  sums[i] = sum;
}

__global__ void block_scratch(int* out) {
  __shared__ int* scratch;
  if (threadIdx.x == 0) scratch = new int[blockDim.x]();
  __syncthreads();
  scratch[threadIdx.x] += blockIdx.x * blockDim.x + threadIdx.x;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = scratch[blockDim.x - 1 - threadIdx.x];
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) delete[] scratch;
}

__device__ void* held[64];

__global__ void exhaust_heap(int* granted, size_t bytes) {
  int count = 0;
  while (count < 64 && (held[count] = malloc(bytes))) ++count;
  *granted = count;
  while (count) free(held[--count]);
}
