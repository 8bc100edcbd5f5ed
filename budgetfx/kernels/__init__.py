"""Set kernels and random Fourier features."""
