defaults:
  - train
  - _self_

match:
  methods: [gradient, paper, l2, uniform]  # whose loss is traced against budget
  low: 0.25  # the least budget, as a multiple of budget.total
  high: 10.0  # and the largest
  points: 10  # budgets in that range
  curves: true  # false runs only uniform at every budget
  sensitivity: true  # repeat at 0.1 and 0.01 of an assumed noise level
  loss: null  # find the least budget that reaches this loss
