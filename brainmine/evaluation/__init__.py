"""How well, and is it real: splits, metrics and resampling."""
