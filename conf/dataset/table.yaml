# Your own log: a column a sensor, a long log, or a folder with a file a site.
_target_: budgetfx.Table
path: null  # the file
target: null  # the column to predict, or several
reconstruct: false  # predict every input, in place of a target
noise: null  # variance of one unit over the column's, where contexts.csv gives none; 0 is exact
instruments: null  # a catalogue, each of which is offered at every input column
persistence: null  # of a unit's error from row to row, where no file gives one
memory: 0  # earlier rows of each funded sensor that the model may use
split: blocks  # or chronological, or random
positions: null  # a file of site, latitude, longitude; sites that the log lacks are candidates
time: null  # the time column, or its parts; rows are sorted by it
site: null  # in a long log, the column that names the site, or several
value: null  # in a long log, the readings; by default every numeric column
interval: null  # average the readings over steps such as 1h
task: auto  # regression, or classification for classes coded as numbers
contexts: null  # contexts.csv: costs, noise and bounds
group: null  # a column of runs, batches or patients, which a split keeps whole
weight: null  # a column of survey weights, one for each row
ignore: null  # columns that are not inputs
keep: null  # columns that are inputs, though they look like ids, dates or constants
missing: null  # codes for no value, as in [-200,ERR]
not_missing: null  # readings or labels that only look like such codes
header: null  # false names the columns column1, column2, ...
sheet: null  # a workbook's sheet, or an HDF5 group
decimal: null  # point or comma, where the file does not show which
date_order: null  # dmy, mdy or ymd, where the file does not show which
short_rows: null  # skip or pad the rows that have too few cells
encoding: null  # if not UTF-8, UTF-16 or Windows-1252
