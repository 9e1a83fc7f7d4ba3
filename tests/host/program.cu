#include <unistd.h>

#include <fstream>
#include <iostream>
#include <string>

__device__ int launches;
__global__ void count() { launches++; }

// What a global takes is given back before leaks are counted.
struct Global {
  void* memory;
  std::ofstream log;
  Global() { cudaMalloc(&memory, 64); }
  ~Global() {
    cudaFree(memory);
    if (log.is_open()) std::cout << "goodbye\n";
  }
} global;

int runs;

int main(int argc, char** argv) {
  std::cout << argv[0] << " run " << ++runs << ' ' << rand() % 1000 << std::hex << '\n';
  void* memory;
  for (int option; (option = getopt(argc, argv, "r:e:o:lRtk")) != -1;) {
    if (option == 'r') return atoi(optarg);
    if (option == 'e') exit(atoi(optarg));
    if (option == 'o') global.log.open(optarg), global.log << "written";
    if (option == 'l') cudaMalloc(&memory, 100);  // leaks
    if (option == 'R') cudaDeviceReset();
    if (option == 't') throw std::string("thrown");
    if (option == 'k') count<<<1, 1>>>();
  }
}
