defaults:
  - folders
  - _self_

run: ???  # the folder of a run or a sweep
out: null  # where the page goes; by default that folder
