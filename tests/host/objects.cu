#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static int made, destroyed;
static std::string journal;
int count_made() { return made; }
int count_destroyed() { return destroyed; }
std::string read_journal() { return journal; }

__device__ float bias;
__global__ void add(float* x, float by) { x[threadIdx.x] += by + bias; }

struct Counted {
  int serial = ++made;
  Counted() = default;
  Counted(const Counted&) {}
  ~Counted() { destroyed++; }
};

struct Settings {
  int rounds;
  float scale;
};

class Solver {
  using real = float;

 public:
  enum Mode { QUICK, EXACT };
  static int alive;
  int n;
  float weights[2] = {1, 2};
  std::vector<int> history;
  Counted counted;

  explicit Solver(int n, real start = 0) : n{n}, history() {
    if (n < 0) throw std::invalid_argument("n is negative");
    cudaMalloc(&data, n * sizeof(real));
    load(std::vector<real>(n, start).data());
    alive++;
  }
  Solver(const std::vector<float>& values) : Solver(values.size()) { load(values.data()); }
  Solver(const Solver& other) : Solver(other.values()) {}
  ~Solver() {
    cudaFree(data);
    alive--;
  }
  Solver& step(int by = 1) {
    history.push_back(by);
    add<<<1, n>>>(data, by);
    return *this;
  }
  void overrun() { add<<<1, n + 1>>>(data, 0); }
  void load(const real* x) { cudaMemcpy(data, x, n * sizeof(real), cudaMemcpyDefault); }
  void save(float* out) const { cudaMemcpy(out, data, n * sizeof(real), cudaMemcpyDefault); }
  std::vector<float> values() const {
    std::vector<float> out(n);
    save(out.data());
    return out;
  }
  const char* kind(int) const { return "int"; }
  const char* kind(double) const { return "double"; }
  const char* kind(float) const { return "float"; }
  const char* kind(const float*) const { return "floats"; }
  const char* kind(const int*) const { return "ints"; }
  const char* kind(const std::string&) const { return "text"; }
  const char* kind(Settings, Mode) const { return "settings"; }
  const char* kind(const Solver&) const { return "solver"; }
  int width(long) { return 8; }
  int width(short) { return 2; }
  bool is_const() { return false; }
  bool is_const() const { return true; }
  const Counted& view() const noexcept { return counted; }
  float operator()(int i, float by) const { return values()[i] * by; }
  float operator[](int i) const { return values()[i]; }
  static int count() { return alive; }
  template <class T>
  T first() const {
    return values()[0] + destroyed;
  }
  std::map<int, int> table() const { return {}; }

 private:
  int secret() { return 1; }
  real* data;
};
int Solver::alive;

float first(const Solver& solver) { return solver[0]; }
void advance(Solver* solver) { solver->step(); }
float advance_copy(Solver solver) { return solver.step()[0]; }
Solver make_solver(int n) { return Solver(n, 5); }
std::unique_ptr<Solver> make_unique_solver(int n) {
  return std::unique_ptr<Solver>(n ? new Solver(n, 6) : nullptr);
}
std::shared_ptr<Solver> make_shared_solver(int n) { return std::make_shared<Solver>(n, 7); }
float consume(std::unique_ptr<Solver> solver) { return (*solver)[0]; }
float peek(const std::unique_ptr<Solver>& solver) { return (*solver)[0]; }
void touch(Counted&) {}

struct Team {
  std::vector<std::shared_ptr<Solver>> members;
  void add(std::shared_ptr<Solver> solver) { members.push_back(solver); }
  float first() const { return (*members[0])[0]; }
};

namespace shapes {
struct Named {
  int id = 7;
  int twice_id() const { return 2 * id; }
};
struct Shape {
  virtual ~Shape() { destroyed++; }
  virtual double area() const = 0;
  double scaled(double by) const { return by * area(); }
};
template <class Derived>
struct Doubling {
  double doubled() const { return 2 * static_cast<const Derived*>(this)->area(); }
};
struct Square final : Counted, virtual Shape, Named, Doubling<Square> {
  Square(double side) : side(side) {}
  double area() const override { return side * side; }
  using Shape::scaled;
  double scaled(double x, double y) const { return x * y * area(); }
  double side;
};
double area_of(const Shape& shape) { return shape.area(); }
int id_of(const Named& named) { return named.id; }
void rename(Named& named, int id) { named.id = id; }
const char* which(const Shape&) { return "shape"; }
const char* which(const Square&) { return "square"; }
std::unique_ptr<Shape> make_square(double side) { return std::unique_ptr<Shape>(new Square(side)); }
}  // namespace shapes

namespace {
class Ticket {
  std::unique_ptr<Counted> held{new Counted};

 public:
  bool is_valid() const { return bool(held); }
  int close() { return 3; }
};
}  // namespace
bool redeem(Ticket ticket) { return ticket.is_valid(); }

template <class T, int size = 2>
struct Buffer {
  T items[size] = {};
  Buffer() { journal += "+"; }
  ~Buffer() { destroyed++; }
  void set(int i, T value) { items[i] = value; }
  int unusable() { return items[0].missing(); }
};

struct Keeper {
  const float* x;
  const Settings& settings;
  Keeper(const float* x, const Settings& settings) : x(x), settings(settings) {}
  ~Keeper() {}
  float first(const float* other) const { return x[0] + other[0]; }
  float copied() const {
    float value;
    cudaMemcpy(&value, x, sizeof value, cudaMemcpyDefault);
    return value;
  }
  int rounds(Settings) const { return settings.rounds; }
};

struct Viewer {
  const std::vector<int>& seen;
  Viewer(const std::vector<int>& seen) : seen(seen) {}
  ~Viewer() {}
  int size(const std::vector<int>&) const { return seen.size(); }
};

struct Span {
  const char* bytes;
  Span(const std::vector<int>& items) : bytes((const char*)items.data()) {}
  Span(const std::string& text) : bytes(text.c_str()) {}
  ~Span() {}
  char first() const { return *bytes; }
};

struct Careless {
  float* x;
  int frees;
  Careless(int frees) : frees(frees) { cudaMalloc(&x, 64); }
  ~Careless() {
    while (frees--) cudaFree(x);
  }
};

class Total {
  int kept;

 public:
  Total(int start) : kept(start) { made++; }
  void add(int x) { kept += x; }
  int sum() const { return kept; }
};

void crash() { *(volatile int*)0x123456789000 = 1; }
