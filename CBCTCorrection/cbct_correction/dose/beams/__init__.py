"""From a plan's beams to their directions, fluence, dose and depth."""
