"""Solvers and decompositions on bare arrays."""
