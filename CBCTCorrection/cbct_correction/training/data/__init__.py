"""What training learns from: stored pairs and simulated slabs."""
