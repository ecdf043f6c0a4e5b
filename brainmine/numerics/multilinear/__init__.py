"""Decompositions of, and low-rank models on, stacks of tensors that are read in blocks."""
