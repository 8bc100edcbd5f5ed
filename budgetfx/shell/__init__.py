"""What the command line adds to the verbs: settings from text, jobs, sweeps and printing."""
