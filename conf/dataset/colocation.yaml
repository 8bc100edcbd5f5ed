# For noise: units that ran side by side, with a row for each reading of each unit.
_target_: budgetfx.Colocation
path: null  # the file
time: null  # the time column, or its parts
unit: null  # the column that names the unit
value: null  # the column of its readings
instrument: null  # the column that names its kind, if there are several
reference: null  # a column of true values, or the unit or instrument that gave them
site: null  # the column that says where it stood, if not all in one place
interval: null  # average the readings over steps such as 1min
missing: null  # codes for no value, as in [-200,ERR]
not_missing: null  # readings or labels that only look like such codes
header: null  # false names the columns column1, column2, ...
sheet: null  # a workbook's sheet, or an HDF5 group
decimal: null  # point or comma, where the file does not show which
date_order: null  # dmy, mdy or ymd, where the file does not show which
short_rows: null  # skip or pad the rows that have too few cells
encoding: null  # if not UTF-8, UTF-16 or Windows-1252
