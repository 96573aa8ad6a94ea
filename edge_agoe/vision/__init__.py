"""Pixels to embeddings. Only `assembly`, `backbone`, `export` and `weights` import torch."""
