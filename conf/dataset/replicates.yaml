# Repeated judgments: a row a case, where rater1, rater2, ... are repeats of one judge.
_target_: budgetfx.Replicates
path: null  # the file
target: null  # the column to predict, or several
task: auto  # regression, or classification for classes coded as numbers
contexts: null  # contexts.csv: costs, noise and bounds
group: null  # a column of runs, batches or patients, which a split keeps whole
weight: null  # a column of survey weights, one for each row
ignore: null  # columns that are not inputs
keep: null  # columns that are known of every case, at no cost
missing: null  # codes for no value, as in [-200,ERR]
not_missing: null  # readings or labels that only look like such codes
header: null  # false names the columns column1, column2, ...
sheet: null  # a workbook's sheet, or an HDF5 group
decimal: null  # point or comma, where the file does not show which
date_order: null  # dmy, mdy or ymd, where the file does not show which
short_rows: null  # skip or pad the rows that have too few cells
encoding: null  # if not UTF-8, UTF-16 or Windows-1252
