"""Early, intermediate and late integration of views."""
