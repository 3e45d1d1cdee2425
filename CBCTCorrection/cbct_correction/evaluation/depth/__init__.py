"""Water-equivalent depth along the beams of a gantry."""
