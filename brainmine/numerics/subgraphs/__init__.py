"""Subgraph mining on bitsets of subjects: a space of patterns, a score, and a search."""
