"""Taking labels. Each call is one transaction, and one change that can be undone."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from edge_agoe.disk import sha256_of
from edge_agoe.errors import Refusal
from edge_agoe.formats.label_rows import MAX_COUNT, LabelFile, LabelRow
from edge_agoe.ingest.folders import image_files, is_image_name, size_limit, unread_kind
from edge_agoe.labelling import lookup, matching
from edge_agoe.labelling.clock_zones import with_camera_times
from edge_agoe.labelling.matching import Found, NamedLabel, at_time, find_files, resolve
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY
from edge_agoe.records.names import as_text, without_upload_time
from edge_agoe.records.species import MAX_SPECIES, near_name, parse_species
from edge_agoe.records.tags import Group, Tags
from edge_agoe.store import Store
from edge_agoe.store.labels import Change, Label
from edge_agoe.store.waiting import ImageName, WaitingLabel

Species = frozenset[str]


@dataclass(frozen=True)
class LabelSummary:
    change: int | None = None  # None if nothing changed
    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    blank: int = 0
    machine: int = 0  # of those added and corrected
    unsigned: int = 0  # files whose labels do not say who gave them
    overruled: int = 0  # a machine's, for images that have a ranger's
    waiting: list[str] = field(default_factory=list)  # a sentence for each
    new_species: dict[str, str | None] = field(default_factory=dict)  # with a name that it is near


def label_files(
    store: Store,
    names: Sequence[str],
    species: Species,
    count: int | None = None,
    tags: Tags | None = None,
) -> LabelSummary:
    """A file that is there is known by its content, and any other name by its ending.

    A folder stands for all the images in it. With no species, the images keep their own.
    """
    paths = [path for name in names for path in _or_contents(Path(name))]
    targets = [ImageName(as_text(path), _hash_of(path) or _as_hash(store, path)) for path in paths]
    with store.transaction():
        found = lookup.find(store, [each.name for each in targets])
        for each in targets:
            files = lookup.latest_at_each_path(found[each.name])
            if len(files) == 1 and files[0].failure:
                if not store.images.in_file(each.sha256):
                    raise Refusal(f"{each.name} cannot be labelled. {files[0].failure}")
            elif not files and not each.sha256:
                raise Refusal(
                    f"The station has no image called {each.name}, and there is no such file. "
                    "`edge-agoe export` lists the names."
                )
        label = _with_details(species or frozenset([ANIMAL]), count, tags)
        given = [NamedLabel(each, label) for each in dict.fromkeys(targets)]
        if species:
            return _apply(store, given, found, f"--as {', '.join(sorted(species))}", latest=True)
        images, waiting = resolve(store, given, found, latest=True)
        own = {image: store.labels.current(image) for image in images}
        if waiting or any(not each.species or each.machine for each in own.values()):
            raise Refusal("Not all of those images have a ranger's label yet. Give one with --as.")
        labels = {image: _with_details(each.species, count, tags) for image, each in own.items()}
        return _commit(store, labels, [], ", ".join([*(tags or ()), *["count"] * bool(count)]))


def label_sheet(
    store: Store,
    sheet: LabelFile,
    path: Path,
    *,
    latest: bool = False,
    min_confidence: float = 0,
    vouch: bool = False,
) -> LabelSummary:
    """A machine's label that is less sure than `min_confidence` is left blank.

    With `vouch`, the labels that do not say who gave them are a ranger's.
    """
    rows = [replace(row, machine=False) if vouch and row.unsigned else row for row in sheet.rows]
    with store.transaction():  # in which no rename can come between a name and its label
        rows = with_local_names(with_camera_times(store, rows), store.metadata.scientific_names())
        given = matching.named_labels(rows, path, min_confidence)
        found = find_files(store, [named.target for named in given])
        summary = _apply(store, given, found, f"--from {as_text(path.name)}", rows, latest=latest)
    unsigned = {row.file for row in rows if row.unsigned and row.machine and row.species}
    return replace(summary, unsigned=len(unsigned))


def label_images(store: Store, labels: Mapping[int, Species], description: str) -> LabelSummary:
    return add_labels(store, {image: Label(names) for image, names in labels.items()}, description)


def add_labels(
    store: Store, labels: Mapping[int, Label], description: str, answer: str | None = None
) -> LabelSummary:
    """A named `answer` is a change even if it changes nothing, so that it has its own undo."""
    with store.transaction():
        summary = _commit(store, labels, [], description)
        if not answer:
            return summary
        change = summary.change or store.labels.open_change(description)
        store.labels.name_change(change, answer)
    return replace(summary, change=change)


def rename_species(store: Store, old: str, new: str) -> LabelSummary:
    """If `new` is known already, the two merge."""
    with store.transaction():
        count = len(store.labels.images_of(old))
        if old == new:
            return LabelSummary(unchanged=count)
        if not store.renames.is_in_use(old):
            raise Refusal(
                f"No label or prediction is {old}. `edge-agoe species list` lists the species."
            )
        new_species = {} if store.renames.is_in_use(new) else dict.fromkeys([new])
        change = store.labels.open_change(f"rename {old} to {new}")
        store.labels.rename(change, old, new)
    return LabelSummary(change, corrected=count, new_species=new_species)


def undo(store: Store, number: int | None = None) -> Change:
    """Take back that change, or a person's latest. The labels that it replaced come back."""
    with store.transaction():
        found = (each for each in store.labels.changes(number) if not each.undone_at)
        standing = [c for c in found if (not c.is_standing if number is None else number == c.id)]
        if not standing:
            which = "change" if number is None else f"change {number}"
            raise Refusal(f"There is no {which} to undo. See `edge-agoe label --history`.")
        store.labels.undo(standing[-1].id)
    return standing[-1]


def apply_waiting(store: Store) -> int:
    """Apply the labels whose images have come since, and return how many."""
    with store.transaction():
        by_change = groupby(store.waiting.with_news(), key=lambda each: each.change)
        return sum(_apply_change(store, list(waiting)) for _, waiting in by_change)


def _apply_change(store: Store, waiting: Sequence[WaitingLabel]) -> int:
    """The names of one change are looked up together, as one may fit a file better than another."""
    found, applied = find_files(store, [each.target for each in waiting]), 0
    for each in waiting:
        name, taken = each.target.name, each.target.taken
        files = found[name] if without_upload_time(name) else at_time(found[name], taken)
        came = [file for file in files if file.id > each.after_file]
        images = store.images.in_file(each.target.sha256)
        if not each.target.sha256 and len(came) == 1:
            images = matching.images_of(store, came)
        for image in images:
            store.labels.add(each.change, image, matching.for_frames(each.label, images))
        if images:
            store.waiting.remove(each)
            applied += 1
        elif not came:  # or it would take the file of a better name, once that one has gone
            store.waiting.pass_over(each, store.files.latest_id())
    return applied


def with_local_names(rows: Sequence[LabelRow], known: Mapping[str, str]) -> list[LabelRow]:
    """A taxon that the station has one name for keeps it, also where it is given as the species."""
    uses = Counter(taxon.lower() for taxon in known.values())
    ours = {taxon.lower(): name for name, taxon in known.items() if uses[taxon.lower()] == 1}
    return [
        replace(row, species=ours[taxon])
        if (taxon := (row.taxon.scientific_name or row.species).lower()) in ours
        and not row.sha256
        and row.species.lower() not in known
        else row
        for row in rows
    ]


def _apply(
    store: Store,
    given: Sequence[NamedLabel],
    found: Found,
    description: str,
    rows: Sequence[LabelRow] = (),
    *,
    latest: bool,
) -> LabelSummary:
    labels, waiting = resolve(store, given, found, latest=latest)
    summary = _commit(store, labels, waiting, description, rows)
    failed = {name for name, files in found.items() if any(s.failure for s in files)}
    notes = [
        f"{named.origin}{named.target.name} "
        + ("could not be read" if named.target.name in failed else "has not arrived")
        for named in waiting
    ]
    return replace(summary, blank=sum(not named.label.species for named in given), waiting=notes)


def _commit(
    store: Store,
    labels: Mapping[int, Label],
    waiting: Collection[NamedLabel],
    description: str,
    rows: Sequence[LabelRow] = (),
) -> LabelSummary:
    """`rows` are those of the file that they came from, with their taxa."""
    given = [*labels.values(), *(named.label for named in waiting)]
    used = {name for label in given for name in label.species}
    said = sorted({(row.species, row.taxon, row.machine) for row in rows}, reverse=True)
    taxa = [
        (name, t, machine) for words, t, machine in said for name in parse_species(words) & used
    ]
    named = {name: taxon.scientific_name for name, taxon, _ in taxa if taxon.scientific_name}
    new_species = _new_species(store, given, named)
    for name, taxon, machine in taxa:
        store.metadata.note_taxon(name, taxon, machine=machine)
    before = {image: store.labels.last_given(image) for image in labels}
    overruled = {i for i, now in before.items() if now.species and labels[i].machine > now.machine}
    changed = [i for i in labels if i not in overruled and labels[i].adds_to(before[i])]
    kept = {each.target: each.label for each in store.waiting.all()} if waiting else {}
    to_keep = [each for each in waiting if kept.get(each.target) != each.label]
    summary = LabelSummary(
        unchanged=len(labels) - len(changed) - len(overruled), overruled=len(overruled)
    )
    if not changed and not to_keep:
        return summary
    change, latest_file = store.labels.open_change(description), store.files.latest_id()
    for image in changed:
        store.labels.add(change, image, labels[image])
    for each in to_keep:
        store.waiting.add(change, each.target, each.label, latest_file)
    corrected = sum(
        bool(before[i].species) and before[i].machine == labels[i].machine for i in changed
    )
    return replace(
        summary,
        change=change,
        added=len(changed) - corrected,
        corrected=corrected,
        machine=sum(labels[image].machine for image in changed),
        new_species=new_species,
    )


def _new_species(
    store: Store, labels: Sequence[Label], taxa: Mapping[str, str]
) -> dict[str, str | None]:
    known = {*store.labels.species_counts(), *store.labels.coarse_counts()}
    names = (name for label in labels for name in label.species)
    counts = Counter(name for name in names if name not in known and name != CANT_TELL)
    if len(known) + len(counts) > MAX_SPECIES:
        raise Refusal(
            f"That would make {len(known) + len(counts)} species, and the limit is {MAX_SPECIES}. "
            "Check that the species column is the right one."
        )
    new, listed = {}, store.metadata.species_list()
    taxa = {**taxa, **store.metadata.scientific_names()}
    known |= listed.keys()
    for name, _ in counts.most_common():  # of two near names, the rarer is the misspelling
        new[name] = None if name in listed else near_name(name, known, taxa)
        known.add(name)
    return new


def _with_details(species: Species, count: int | None, tags: Tags | None) -> Label:
    if count is not None and (species == {EMPTY} or not 1 <= count <= MAX_COUNT):
        raise Refusal(f"A count is of animals, from 1 to {MAX_COUNT:,}.")
    counts = dict.fromkeys(species - {EMPTY}, count) if count else {}
    return Label(species, counts, tags=dict.fromkeys(species, (Group(None, tags),)) if tags else {})


def _or_contents(path: Path) -> list[Path]:
    paths = [p for p in image_files(path) if not unread_kind(p.name)] if path.is_dir() else [path]
    if not paths:
        raise Refusal(f"{as_text(path)} is a folder with no images in it.")
    return paths


def _as_hash(store: Store, name: Path) -> str:
    return name.name if len(name.name) == 64 and store.images.in_file(as_text(name.name)) else ""


def _hash_of(path: Path) -> str:
    if not path.is_file():
        return ""
    is_image = is_image_name(path.name) and not unread_kind(path.name)
    if not is_image or path.stat().st_size > size_limit(path.name):
        raise Refusal(f"{as_text(path)} is not an image that the station would read.")
    return sha256_of(path)
