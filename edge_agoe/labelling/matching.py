"""From the rows of a file of labels to the images that they mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.label_rows import MAX_COUNT, LabelRow
from edge_agoe.labelling import lookup
from edge_agoe.records.boxes import MOST_BOXES
from edge_agoe.records.kinds import CANT_TELL, EMPTY
from edge_agoe.records.names import as_text, without_upload_time
from edge_agoe.records.species import MAX_LENGTH, parse_species
from edge_agoe.records.tags import Group, Groups, flattened, gathered
from edge_agoe.store import Store
from edge_agoe.store.files import FileRecord
from edge_agoe.store.labels import Label
from edge_agoe.store.waiting import ImageName

_ISO_OR_NONE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)?")

Found = Mapping[str, Sequence[FileRecord]]


@dataclass(frozen=True)
class NamedLabel:
    """A label for an image that is known only by name. With no species, its cell was blank."""

    target: ImageName
    label: Label
    origin: str = ""  # begins any message about it
    deployment: str = ""  # that the file says it is from


def named_labels(
    rows: Iterable[LabelRow], path: Path, min_confidence: float = 0
) -> list[NamedLabel]:
    """One for each file. Its rows add up: a doe and two bucks are three deer."""
    given: dict[ImageName, NamedLabel] = {}
    for row in rows:
        origin = f"{as_text(path)}, {row.place}: "
        with prefixed(origin):
            species = parse_species(row.species)
        confidence = row.confidence if row.machine else None
        if confidence is not None and confidence < min_confidence:
            species = frozenset()
        species -= {CANT_TELL} if row.machine and not row.sha256 else set()
        counts = dict.fromkeys(species, row.count) if row.count else {}
        boxes = dict.fromkeys(species - {EMPTY}, (row.box,)) if row.box else {}
        model = as_text(row.model or path.name)[:MAX_LENGTH] if row.machine else None
        tags = dict.fromkeys(species, (Group(None, row.tags),)) if row.tags else {}
        label = Label(species, counts, row.machine, confidence, boxes, model, tags)
        taken = "" if row.sha256 else as_text(row.taken)
        target = ImageName(as_text(row.file), as_text(row.sha256).lower(), taken)
        if first := given.get(target):
            label, origin = combined(first.label, label, add=True), first.origin
        given[target] = NamedLabel(target, label, origin, row.deployment)
    return list(given.values())


def combined(first: Label, second: Label, *, add: bool = False) -> Label:
    """Without `add`, the two are of the same animals, as when one image has two names."""
    if not (first.species and second.species):
        return first if first.species else second
    if first.machine != second.machine:
        return second if first.machine else first
    if (first.species == {EMPTY}) != (second.species == {EMPTY}):  # as where two events overlap
        return second if first.species == {EMPTY} else first
    counts = {}
    for name in first.counts.keys() | second.counts.keys():
        pair = first.counts.get(name, 0), second.counts.get(name, 0)
        counts[name] = min(MAX_COUNT, sum(pair) if add else max(pair))
    scores = [each.confidence for each in (first, second) if each.confidence is not None]
    boxes = {}
    for name in first.boxes.keys() | second.boxes.keys():
        both = dict.fromkeys([*first.boxes.get(name, ()), *second.boxes.get(name, ())])
        boxes[name] = tuple(both)[:MOST_BOXES]
    species = first.species | second.species
    tags = {}
    for name in first.tags.keys() | second.tags.keys():
        groups = [*_groups(first, name), *_groups(second, name)]
        tags[name] = gathered(groups) if add else first.tags.get(name) or second.tags[name]
    confidence = min(scores, default=None)
    return Label(species, counts, first.machine, confidence, boxes, first.model, tags)


def _groups(label: Label, species: str) -> Groups:
    """Each with its size. A row with neither tags nor a count is only a box."""
    groups, count = label.tags.get(species, ()), label.counts.get(species)
    if len(groups) > 1:
        return groups
    return (Group(count, flattened(groups)),) if groups or count else ()


def find_files(store: Store, targets: Collection[ImageName]) -> Found:
    """A name that Agouti gave also means a file with the camera's name, unless its time differs."""
    found = lookup.find(store, {target.name for target in targets})
    plain = {
        t: name for t in targets if not found[t.name] and (name := without_upload_time(t.name))
    }
    by_plain_name = lookup.find(store, set(plain.values()))
    uses = Counter(plain.values())
    for target, name in plain.items():
        if target.taken or uses[name] == 1:
            found[target.name] += at_time(by_plain_name[name], target.taken)
    return found


def for_frames(label: Label, frames: Sequence[int]) -> Label:
    """A box in a clip is true of one moment only."""
    return replace(label, boxes={}) if len(frames) > 1 else label


def resolve(
    store: Store, given: Collection[NamedLabel], found: Found, *, latest: bool
) -> tuple[dict[int, Label], list[NamedLabel]]:
    """The labels of the images that are here, and those that have to wait.

    A capture time decides only where the name does not, as the other tool may have corrected it.
    """
    times = defaultdict(set)
    for named in given:
        times[named.target.name].add(named.target.taken)
    labels: dict[int, Label] = {}
    waiting = []
    for named in (named for named in given if named.label.species):
        name, files = named.target.name, found[named.target.name]
        is_told_by_time = len(times[name]) > 1 or len(at_time(files, named.target.taken)) == 1
        if not is_told_by_time and (files or not without_upload_time(name)):
            named = replace(named, target=replace(named.target, taken=""))
        if not _ISO_OR_NONE.fullmatch(named.target.taken):
            raise Refusal(
                f"{named.origin}several rows name {name}, and only their times tell them apart. "
                f"{named.target.taken[:40]!r} is not like 2026-03-01 14:30:00. Export the file "
                "again, and do not save it from a spreadsheet."
            )
        if named.target.sha256:
            images = store.images.in_file(named.target.sha256)
        else:
            files = at_time(files, named.target.taken)
            files = lookup.latest_at_each_path(files) if latest else files
            if len(files) > 1:
                paths = [each.path for each in files]
                raise Refusal(named.origin + lookup.explain_ambiguity(name, paths))
            images = images_of(store, files)
        label = for_frames(named.label, images)
        for image in images:
            labels[image] = combined(labels.get(image, label), label)
        if not images:
            waiting.append(named)
    return labels, waiting


def deployments_of(store: Store, given: Collection[NamedLabel]) -> dict[int, str]:
    """The images that are here, with the deployment that the file gives each."""
    placed = [named for named in given if named.deployment]
    found, images = find_files(store, [named.target for named in placed]), dict[int, str]()
    for named in placed:
        target, files = named.target, found[named.target.name]
        files = at_time(files, target.taken) if target.taken or len(files) > 1 else files
        own = store.images.in_file(target.sha256) or images_of(store, [] if files[1:] else files)
        images |= dict.fromkeys(own, named.deployment)
    return images


def at_time(files: Sequence[FileRecord], taken: str) -> list[FileRecord]:
    return [each for each in files if taken in ("", each.captured_at, each.camera_time)]


def images_of(store: Store, files: Sequence[FileRecord]) -> list[int]:
    """A clip's name means all its frames."""
    whole = (each.image for each in files if not each.failure)
    return [frame for image in whole for frame in store.images.frames_with(image)]
