"""Whether the device can afford to learn now."""
