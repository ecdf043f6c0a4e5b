"""Each module's `races()` times brainmine and a peer on the same work, in one run."""
