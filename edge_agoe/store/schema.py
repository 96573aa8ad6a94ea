"""The database's format, as the scripts in `migrations/`. A released one never changes.

A script's name starts with the format that it leads to, and one format may have several.
"""

from pathlib import Path

_SCRIPTS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))

VERSION = int(_SCRIPTS[-1].name[:2])


def migration(version: int) -> str:
    """From the format before that one, in a single transaction."""
    scripts = (each.read_text("utf-8") for each in _SCRIPTS if int(each.name[:2]) == version)
    return f"begin immediate; {''.join(scripts)} pragma user_version = {version}; commit;"
