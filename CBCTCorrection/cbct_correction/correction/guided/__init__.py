"""Correction guided by the planning CT. Plain correction imports nothing from here."""
