"""From one scan to its graph: parcellation, denoising and connectivity."""
