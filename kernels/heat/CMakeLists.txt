cmake_minimum_required(VERSION 3.18)
project(heat CXX CUDA)

set(HEAT_BLOCK_SIZE 64 CACHE STRING "Threads in a block")
configure_file(include/heat/config.h.in include/heat/config.h)

add_library(heat src/diffuse.cu src/solver.cu src/stability.cpp)
target_include_directories(heat PUBLIC include ${PROJECT_BINARY_DIR}/include)
target_compile_definitions(heat PUBLIC HEAT_REAL=float)
target_compile_features(heat PUBLIC cxx_std_17)

add_executable(rod src/main.cpp)
target_link_libraries(rod heat)
