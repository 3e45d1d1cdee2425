"""The physics of a cone-beam scanner, and generated objects to scan."""
