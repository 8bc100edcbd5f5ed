"""Files, downloads and generators that become problems."""
