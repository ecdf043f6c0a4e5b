"""The vocabulary of every layer: cohorts, views, regions, targets and errors."""
