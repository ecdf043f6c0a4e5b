"""Models that select features: sparse, multi-task and fused."""
