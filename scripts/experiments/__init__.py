"""Each module's `tables()` gives named tables, which fill the marked blocks of the docs."""
