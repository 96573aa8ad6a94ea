"""From embeddings to calibrated probabilities."""
