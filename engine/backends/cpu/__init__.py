"""The CPU back end: integer products and compiled kernels."""
