"""Reading and validating the book."""
