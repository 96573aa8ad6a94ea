"""A state folder, opened: its settings, its database, its files and its locks."""
