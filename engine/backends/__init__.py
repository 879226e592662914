"""What makes a model fast: kernels for a CPU or a CUDA card, and the choice between them."""
