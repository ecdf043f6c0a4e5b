"""Benchmarks, experiments and generated docs. They are not part of the package."""
