"""`run_kernel`, which takes a launch as Kernel Tuner describes it."""
