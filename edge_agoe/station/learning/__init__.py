"""Adapting the backbone. `schedule` and `gate` decide without torch; the rest do the work."""
