"""The correction pipeline, for one scan and for batches."""
