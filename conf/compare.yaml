defaults:
  - train
  - _self_

compare:
  methods: [gradient, paper, l2, bayesopt, uniform]  # greedy is added where it applies
