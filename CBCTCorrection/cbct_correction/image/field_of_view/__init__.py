"""What a scan saw, and whether its edge cuts the body. Only `masks` imports scipy, which plain `correct` is spared."""
