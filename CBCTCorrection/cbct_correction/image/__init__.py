"""Volumes in memory: grids, Hounsfield units, masks, filters, resampling and the field of view."""
