"""The camera trap that learns its own site."""

__version__ = "0.1.0"
