"""The limits on what a station stores, and the warnings when it meets them."""

import shutil
from pathlib import Path

MIB = 2**20
# Of the budget, for what comes at once: a checkpoint beside the last, a candidate, the log.
HEADROOM = 64 * MIB
# Images leave this much of the disk free, so that a ranger's labels can still be saved.
RESERVE = 8 * MIB
# The budget leaves this much of the disk to others, or a tenth of a small one.
LEFT_FREE = 512 * MIB


def over_budget(stored: int, allowed: int) -> str | None:
    """Both in MiB."""
    if stored <= allowed:
        return None
    return (
        f"The station holds {stored:,} MiB, over its budget of {allowed:,}. The daemon evicts "
        "what it can. If this lasts, free the disk and raise storage_mib, or lower memory_size."
    )


def full_disk(folder: Path, least: int = RESERVE) -> str | None:
    if shutil.disk_usage(folder).free >= least:
        return None
    return (
        f"The disk of {folder} is full. New images wait in their folders. Free some space, or "
        "lower storage_mib."
    )
