"""Labels: which to ask for, which image each one means, and storing them."""
