# For regress: the exact set kernel, whose work is quadratic in the items.
_target_: budgetfx.SetKernel
kernel: gaussian  # on items
width: null  # of that kernel, in standard deviations; null is tuned
outer: auto  # the kernel on embeddings: linear, or a radial one
outer_width: null  # in median distances between embeddings; null is tuned
penalty: null  # lambda, the ridge for each bag; null is tuned
