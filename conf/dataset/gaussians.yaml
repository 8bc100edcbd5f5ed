# For regress: a row a case, with columns NAME_mean and NAME_var for each input.
_target_: budgetfx.Gaussians
path: null  # the file
target: null  # the column to predict, or several
task: auto  # regression, or classification for classes coded as numbers
contexts: null  # does not apply
group: null  # does not apply
weight: null  # a column of survey weights, one for each row
ignore: null  # columns that are not inputs
keep: null  # does not apply
missing: null  # codes for no value, as in [-200,ERR]
not_missing: null  # readings or labels that only look like such codes
header: null  # false names the columns column1, column2, ...
sheet: null  # a workbook's sheet, or an HDF5 group
decimal: null  # point or comma, where the file does not show which
date_order: null  # dmy, mdy or ymd, where the file does not show which
short_rows: null  # skip or pad the rows that have too few cells
encoding: null  # if not UTF-8, UTF-16 or Windows-1252
