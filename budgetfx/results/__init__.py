"""What a run leaves: HDF5 tables, CSV files, plots and the report."""
