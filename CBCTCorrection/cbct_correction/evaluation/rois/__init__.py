"""Regions of interest: their shapes, their files, and placing them automatically. Never imports torch."""
