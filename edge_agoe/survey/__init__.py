"""The records for ecologists: cameras, their clocks, and exports."""
