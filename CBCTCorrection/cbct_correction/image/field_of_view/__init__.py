"""What a scan saw, and whether its edge cuts the body."""
