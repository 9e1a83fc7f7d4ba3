"""From a source to its builds, and from a name to the kernel or function in them."""
