method: uniform
