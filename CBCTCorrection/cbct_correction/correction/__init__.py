"""The correction workflow."""
