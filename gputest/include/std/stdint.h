#pragma once
#include <cuda/std/cstdint>  // also defines the types in the global namespace, and their limits
