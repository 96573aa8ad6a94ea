"""From evidence to answers. `settle.py` is the only place that writes a prediction."""
