method: l2
