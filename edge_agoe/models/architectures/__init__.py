"""Networks that are built from their makers' tensors."""
