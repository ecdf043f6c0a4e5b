"""Methods that join views by products, kernels or shared sparsity."""
