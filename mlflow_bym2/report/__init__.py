"""HTML and PDF from stored evidence. Sections are built once, as blocks of plain text and SVG, and drawn by both."""
