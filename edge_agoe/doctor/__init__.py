"""Checks of a device and its station. Each warning and failure names its remedy."""
