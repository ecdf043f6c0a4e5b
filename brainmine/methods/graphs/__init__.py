"""Brain network mining: subgraph biomarkers and graph kernels."""
