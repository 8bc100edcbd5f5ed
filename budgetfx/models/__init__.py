"""The functions that are fitted."""
