"""Ways to divide a budget, one allocator a file."""
