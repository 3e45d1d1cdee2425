"""Runs a model on a scan: onto its grid, patch by patch, and back."""
