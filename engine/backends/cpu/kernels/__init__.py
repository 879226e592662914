"""The kernels themselves, in numba. Only the compiler process imports this package."""
