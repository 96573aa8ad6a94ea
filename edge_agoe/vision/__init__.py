"""Pixels: decoding files, cutting crops, and comparing the frames of one camera."""
