name: set_kernel
