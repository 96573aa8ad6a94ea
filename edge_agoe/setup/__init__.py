"""Giving a station its models."""
