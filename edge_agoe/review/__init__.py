"""The ranger's page."""
