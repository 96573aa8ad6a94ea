"""Pixels to embeddings. Only `assembly`, `backbone`, `conversion` and `weights` import torch."""
