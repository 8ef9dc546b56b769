"""The hippocampus and TEACH."""
