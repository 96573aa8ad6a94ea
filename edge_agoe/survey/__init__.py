"""The records for ecologists: deployments, their clocks, and exports."""
