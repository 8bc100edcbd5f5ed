"""Models with their ways of fitting: one a file, beside its settings."""
