# What predict and drift share.
defaults:
  - folders
  - _self_

run: ???  # the folder of a finished run
data: ???  # the new measurements
dataset:  # how to read the new data; what is null is as in training
  _target_: budgetfx.NewData
  missing: null  # more codes for no value
  not_missing: null  # readings or labels that only look like such codes
  header: null  # false names the columns column1, column2, ...
  sheet: null  # a workbook's sheet, or an HDF5 group
  decimal: null  # point or comma
  date_order: null  # dmy, mdy or ymd
  short_rows: null  # skip or pad the rows that have too few cells
  encoding: null  # if not UTF-8, UTF-16 or Windows-1252
  ignore: null  # columns in which rows that are averaged may differ
  interval: null  # average the readings over steps such as 1h
  group: null  # for a model with memory, the column that names each run
  site: null  # in a long log, the columns that name the site
model:
  _target_: null  # your own module, if the run was trained with one
out: null  # the folder for the results; by default a new one under outputs/
