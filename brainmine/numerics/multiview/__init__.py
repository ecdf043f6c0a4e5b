"""Solvers for several views of the same samples."""
