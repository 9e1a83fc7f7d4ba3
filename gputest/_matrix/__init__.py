"""The inputs, kernels and expected results behind `gputest.matrix`."""
