"""The device: what arrives, what is known of it, and what is learned from it."""
