"""Rigid and deformable registration, and whether a fit can be trusted. Never imports torch."""
