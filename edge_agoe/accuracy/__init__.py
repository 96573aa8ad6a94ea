"""How often the predictions were right, for `status`, the page and the report."""
