"""A result as terminal text, plots and a page."""
