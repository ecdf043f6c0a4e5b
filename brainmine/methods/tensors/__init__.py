"""Methods that keep the modes of an image or a connectome."""
