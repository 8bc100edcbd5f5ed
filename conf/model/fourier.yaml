# For bags: ridge regression on random Fourier features.
_target_: budgetfx.Fourier
kernel: gaussian  # on items
width: null  # of that kernel, in standard deviations; null is tuned
outer: auto  # the kernel on embeddings: linear, or a radial one
outer_width: null  # in median distances between embeddings; null is tuned
penalty: null  # lambda, the ridge for each bag; null is tuned
features: null  # sines and cosines together; 1,024 in regress and 128 in planning
outer_features: null  # of the second stage; 1,024 in regress and 256 in planning
