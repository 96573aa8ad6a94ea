"""Which model serves, and keeping the stored embeddings and predictions up to date with it."""
