"""BYM2 and its challengers."""
