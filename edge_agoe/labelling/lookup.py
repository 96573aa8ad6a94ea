"""Which file a name means: the one whose path shares the longest ending with it.

For each name the answer is a list. One entry is a match, none means that the file is not there,
and more make the name ambiguous.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_agoe.ingest.folders import is_image_name
from edge_agoe.records.names import as_seen, as_text, folded_parts, is_card_folder
from edge_agoe.store import Store
from edge_agoe.store.files import FileRecord

_ABSOLUTE = re.compile(r"[\\/~]|([a-z]|file):[\\/]", re.IGNORECASE)
_LISTED = 5

Parts = tuple[str, ...]  # folded, the last one first


@dataclass(frozen=True)
class _File:
    path: Path
    parts: Parts
    depth: int  # how many of the parts lie inside the watched folder


def among(depths: Mapping[Path, int], names: Iterable[str]) -> dict[str, list[Path]]:
    """`depths` has each path, with the number of its parts that lie inside its watched folder."""
    given = {name: tuple(reversed(folded_parts(name))) for name in names}
    files = [_File(path, tuple(reversed(folded_parts(path))), n) for path, n in depths.items()]
    # Windows and macOS hide suffixes, so people copy names without them.
    bare = {parts[0] for parts in given.values() if not is_image_name(parts[0])}
    files += [
        replace(file, parts=(stem, *file.parts[1:]))
        for file in files
        if (stem := file.parts[0].rpartition(".")[0]) in bare
    ]
    found: dict[str, list[Path]] = {name: [] for name in given}
    # Names and files are split together, part by part from the end, while they agree.
    groups = [(list(given), files, 0)]
    while groups:
        group, files, shared = groups.pop()
        branches: dict[Parts, list[_File]] = defaultdict(list)
        for file in files:
            branches[file.parts[shared : shared + 1]].append(file)
        names_by_part: dict[Parts, list[str]] = defaultdict(list)
        for name in group:
            names_by_part[given[name][shared : shared + 1]].append(name)
        whole = names_by_part.pop((), [])
        for name in whole:
            exact = [file for file in files if file.depth == shared]
            found[name] = [file.path for file in exact or files]
        groups += [
            (names_by_part[part], branches[part], shared + 1)
            for part in names_by_part.keys() & branches
        ]
        # A name that stops matching here may take only the files that no other name matches.
        unmatched = [
            name for part in names_by_part.keys() - branches for name in names_by_part[part]
        ]
        if shared and not whole and len({given[name] for name in unmatched}) == 1:
            free = [file for part in branches.keys() - names_by_part for file in branches[part]]
            for name in unmatched:
                found[name] = sorted(f.path for f in free if _may_be(name, given[name], f, shared))
    return found


def _may_be(name: str, parts: Parts, file: _File, shared: int) -> bool:
    """Whether a name can mean the file, though the folders above their shared ending differ.

    The start of another computer's absolute path means nothing here. A relative name is taken at
    its word inside the watched folder: south/IMG_0001.JPG is not north/IMG_0001.JPG.
    """
    differing = (parts[shared], *file.parts[shared : shared + 1])
    if all(map(is_card_folder, differing)):
        return False
    return shared >= file.depth or "dcim" in differing or _ABSOLUTE.match(as_seen(name)) is not None


def find(store: Store, names: Collection[str]) -> dict[str, list[FileRecord]]:
    """Among all that the station has seen, oldest first. Copies of one image count once."""
    at_path, last_parts = defaultdict(list), {folded_parts(name)[-1] for name in names}
    seen = {each.id: each for part in last_parts for each in store.files.named(part)}
    for _, file in sorted(seen.items()):
        at_path[file.path].append(file)
    depths = {path: files[-1].depth for path, files in at_path.items()}
    return {
        name: list({each.image: each for path in paths for each in at_path[path]}.values())
        for name, paths in among(depths, names).items()
    }


def latest_at_each_path(files: Sequence[FileRecord]) -> list[FileRecord]:
    """Leave out the images that a later one has replaced, as on a card that was formatted."""
    return list({file.path: file for file in files}.values())


def explain_ambiguity(name: str, paths: Sequence[Path]) -> str:
    distinct = [as_text(path) for path in dict.fromkeys(paths)]
    if len(distinct) == 1:
        return (
            f"{name} is ambiguous: {distinct[0]} has held {len(paths)} different images. Pass "
            "--latest for the newest, or fill in a sheet from `edge-agoe export`, which has hashes."
        )
    more = f" and {len(distinct) - _LISTED} more" if len(distinct) > _LISTED else ""
    return f"{name} is ambiguous: it fits {', '.join(distinct[:_LISTED])}{more}. Give more of it."
