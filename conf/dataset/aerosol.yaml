name: aerosol
