"""Whole treatment courses in one run."""
