"""The stages of a correction, in the order in which they run: shading, guidance, destreak, extension."""
