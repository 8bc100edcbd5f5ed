defaults:
  - new_data
  - _self_

sizes: null  # for a population of bags: a file with the columns bag, context and size
