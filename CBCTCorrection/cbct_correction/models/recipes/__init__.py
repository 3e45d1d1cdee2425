"""Parts from which a network's file builds its training recipe."""
