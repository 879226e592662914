"""The CPU back end: integer kernels, compiled by numba for the processor's instruction set."""
