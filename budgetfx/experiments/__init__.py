"""The verbs, as plain functions that return results."""
