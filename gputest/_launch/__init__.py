"""Calling kernels, __device__ functions and host functions."""
