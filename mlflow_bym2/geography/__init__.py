"""The map as a graph of areas."""
