"""Pixels to embeddings. Only `backbone`, `weights` and `export` import torch."""
