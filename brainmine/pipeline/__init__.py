"""Studies, run folders and their stages."""
