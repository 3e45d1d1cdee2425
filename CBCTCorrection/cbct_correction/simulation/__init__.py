"""Simulated cone-beam CT."""
