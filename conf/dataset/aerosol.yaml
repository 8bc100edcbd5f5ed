# For regress: the MISR1 satellite bags, scored by the published protocol.
_target_: budgetfx.Aerosol
path: null  # MISR1.mat, from MIR_datasets.zip
