"""Where things are in a scan: its voxels, its body, and how it lies against another. Never imports torch."""
