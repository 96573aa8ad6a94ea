"""Keeping within the storage budget, and backups."""
