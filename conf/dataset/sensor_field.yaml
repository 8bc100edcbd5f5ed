# Simulated sensors in a Gaussian field, which need no download.
_target_: budgetfx.SensorField
sensors: 12  # sites that can be bought
rows: 12000  # time steps
field_seed: 0  # fixes the positions; the run's seed draws the rows
contexts: null  # contexts.csv: costs, noise and bounds
noise: 1.0  # variance of one unit over the column's, where contexts.csv gives none
instruments: null  # a catalogue, each of which is offered at every input column
persistence: null  # of a unit's error from row to row, where no file gives one
memory: 0  # earlier rows of each funded sensor that the model may use
split: blocks  # or chronological, or random
