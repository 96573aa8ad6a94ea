"""The one exception that is meant for a user's eyes."""


class Refusal(Exception):
    """Something asked for cannot be done. The message names the cause and the remedy."""
