"""Measuring and picturing results. Never imports torch."""
