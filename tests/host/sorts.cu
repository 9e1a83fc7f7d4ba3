#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

using thrust::device_vector;

device_vector<int> sorted(device_vector<int> keys) {
  thrust::sort(keys.begin(), keys.end());
  return keys;
}

void sort_by_key(device_vector<float>& keys, device_vector<int>& values) {
  thrust::sort_by_key(keys.begin(), keys.end(), values.begin());
}

struct Entry {
  short rank;
  float weight;
};

struct HeavierFirst {
  __device__ bool operator()(const Entry& a, const Entry& b) const { return a.weight > b.weight; }
};

void sort_by_weight(Entry* entries, int n) {
  thrust::stable_sort(thrust::device, entries, entries + n, HeavierFirst());
}
