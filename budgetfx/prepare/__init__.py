"""From a DataFrame to arrays: readers, sheets, long logs and splits."""
