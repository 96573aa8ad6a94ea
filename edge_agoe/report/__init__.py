"""The survey as one HTML file."""
