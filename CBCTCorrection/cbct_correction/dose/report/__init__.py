"""The course page and its pictures."""
