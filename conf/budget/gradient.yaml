method: gradient
