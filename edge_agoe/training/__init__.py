"""A station's first model, its AGOE rounds, and the gate that judges new models."""
