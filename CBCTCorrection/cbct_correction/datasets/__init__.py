"""Which file is which scan, which CT is its own, and folders of training pairs."""
