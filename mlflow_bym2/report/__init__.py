"""HTML and PDF from stored evidence."""
