"""Detectors, encoders, teachers and heads: getting them and running them, with no database."""
