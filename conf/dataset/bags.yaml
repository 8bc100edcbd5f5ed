# Your own bags: a row an item, with its bag, its context and its features.
_target_: budgetfx.BagTable
path: null  # the file
target: null  # the column to predict, or several
bag: null  # the column that names each item's bag, or several; null for one population
context: null  # the column that names its stratum, or several to cross
labels: null  # a second file, with the bag column and the target
aggregate: null  # mean, for a target that varies within a bag
features: null  # by default every column that describes items
population: false  # true if each bag lists all its members, and not a sample of them
domain: null  # with no bag: parts of the population that each need the precision
categorical: null  # features whose numbers name categories
task: auto  # regression, or classification for classes coded as numbers
contexts: null  # contexts.csv: costs, noise and bounds
group: null  # a column of runs, batches or patients, which a split keeps whole
weight: null  # a column of survey weights, one for each item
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
