// Bodies that attract each other, drawn as a picture of their density. The picture shows the unit
// square, edges included, with x to the right and y downward.
#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/random.h>
#include <thrust/transform.h>

struct Body {
  float x, y, vx, vy;

  __host__ __device__ Body() : Body(0, 0) {}
  __host__ __device__ Body(float x, float y) : Body(x, y, 0, 0) {}
  __host__ __device__ Body(float x, float y, float vx, float vy) : x(x), y(y), vx(vx), vy(vy) {}
};

// Body i of a series that is uniform over the unit square, at rest.
struct DrawBody {
  unsigned seed;

  __device__ Body operator()(int i) const {
    thrust::default_random_engine engine(seed);
    engine.discard(2ull * i);  // past the numbers of the earlier bodies
    thrust::uniform_real_distribution<float> uniform;
    float x = uniform(engine);
    return Body(x, uniform(engine));
  }
};

// Moves a body by one time step, in the field of all. They share a total mass of 1, and G is 1.
struct Attract {
  const Body* bodies;
  int n;
  float dt;
  float softening;  // above 0: it bounds the force between close bodies, and a body's own is 0

  __device__ Body operator()(Body body) const {
    float ax = 0, ay = 0;
    for (int i = 0; i < n; i++) {
      float dx = bodies[i].x - body.x, dy = bodies[i].y - body.y;
      float inverse = rsqrtf(dx * dx + dy * dy + softening * softening);
      ax += dx * inverse * inverse * inverse;
      ay += dy * inverse * inverse * inverse;
    }
    float vx = body.vx + ax / n * dt, vy = body.vy + ay / n * dt;
    return Body(body.x + vx * dt, body.y + vy * dt, vx, vy);
  }
};

// Adds a body to its pixel's count. Many threads may meet at one pixel, so it adds atomically.
struct CountPixel {
  int size;     // the picture's width and height
  int* counts;  // a raw pointer, since a device_vector cannot go to the device

  __host__ __device__ CountPixel(int size, int* counts) : size(size), counts(counts) {}

  // The far edge belongs to the last pixel. A double holds the product exactly.
  __device__ int pixel(float position) const { return min(int(double(position) * size), size - 1); }

  __device__ void operator()(const Body& body) const {
    bool is_inside = body.x >= 0 && body.x <= 1 && body.y >= 0 && body.y <= 1;  // and not NaN
    if (is_inside) atomicAdd(&counts[pixel(body.y) * size + pixel(body.x)], 1);
  }
};

// Paints a pixel grey: each body in it adds `brightness`, up to white.
struct ShadePixel {
  const int* counts;
  unsigned char* rgb;
  unsigned char brightness;

  __device__ void operator()(int pixel) const {
    unsigned char grey = min(min(counts[pixel], 255) * brightness, 255);
    rgb[3 * pixel] = rgb[3 * pixel + 1] = rgb[3 * pixel + 2] = grey;
  }
};

thrust::device_vector<Body> draw_bodies(int n, unsigned seed) {
  thrust::device_vector<Body> bodies(n);
  thrust::counting_iterator<int> first(0);
  thrust::transform(first, first + n, bodies.begin(), DrawBody{seed});
  return bodies;
}

// Each step reads one vector and writes another. In place, it would be a race.
thrust::device_vector<Body> simulate(thrust::device_vector<Body> bodies, int steps, float dt,
                                     float softening) {
  thrust::device_vector<Body> next(bodies.size());
  for (int step = 0; step < steps; step++) {
    Attract attract{thrust::raw_pointer_cast(bodies.data()), int(bodies.size()), dt, softening};
    thrust::transform(bodies.begin(), bodies.end(), next.begin(), attract);
    bodies.swap(next);
  }
  return bodies;
}

// Gives size x size x 3 bytes.
thrust::host_vector<unsigned char> render(const thrust::device_vector<Body>& bodies, int size,
                                          unsigned char brightness) {
  thrust::device_vector<int> counts(size * size, 0);
  int* d_counts = thrust::raw_pointer_cast(counts.data());
  thrust::for_each(bodies.begin(), bodies.end(), CountPixel(size, d_counts));

  thrust::device_vector<unsigned char> rgb(3 * counts.size());
  thrust::counting_iterator<int> first(0);
  thrust::for_each(first, first + counts.size(),
                   ShadePixel{d_counts, thrust::raw_pointer_cast(rgb.data()), brightness});

  return thrust::host_vector<unsigned char>(rgb);
}
