# Buoys in the Pacific, named by position, as in 0N140W.
_target_: budgetfx.Tao
target: null  # a buoy or several; the first of the variables is predicted there
buoys: 12  # how many, taken by most days in common; or their names
variables: [sst]  # of sst, air_temp, humidity, zonal_wind and meridional_wind
complete: true  # only days on which every buoy has the first variable
reconstruct: false  # predict every buoy, in place of a target
contexts: null  # contexts.csv: costs, noise and bounds
noise: 1.0  # variance of one unit over the column's, where contexts.csv gives none
instruments: null  # a catalogue, each of which is offered at every input column
persistence: null  # of a unit's error from row to row, where no file gives one
memory: 0  # earlier rows of each funded sensor that the model may use
split: blocks  # or chronological, or random
