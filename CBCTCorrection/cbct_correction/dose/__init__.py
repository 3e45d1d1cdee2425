"""The planned dose recalculated on each day's anatomy, and its trend over a course."""
