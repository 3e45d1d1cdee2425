"""Model files: finding, describing, loading and saving them."""
