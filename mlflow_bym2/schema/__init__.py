"""The types that are stored or sent."""
