"""Line coverage of CUDA source, behind `gputest.coverage`."""
