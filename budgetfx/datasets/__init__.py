"""From settings to a problem: users' tables and bags, and the built-in data."""
