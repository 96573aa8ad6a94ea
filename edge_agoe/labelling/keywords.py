"""Labels from the species keywords in images."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from edge_agoe.disk import sha256_of
from edge_agoe.errors import Refusal
from edge_agoe.formats.keywords import Keywords, ends_of, label_rows, read_keywords
from edge_agoe.formats.label_rows import LabelFile, LabelRow
from edge_agoe.ingest.folders import MAX_FILE_BYTES, image_files, is_clip_name, is_still_name
from edge_agoe.labelling.changes import with_local_names
from edge_agoe.labelling.matching import named_labels
from edge_agoe.records.names import as_text
from edge_agoe.records.species import MAX_SPECIES, Taxon
from edge_agoe.store import Store

log = logging.getLogger(__name__)


def label_by_keywords(store: Store, keywords: Mapping[int, Keywords]) -> None:
    """Inside the transaction that adds the images. They are machine labels, so a ranger's stay."""
    known, taxa = (_known(store), store.metadata.scientific_names()) if keywords else (set(), {})
    for image, words in keywords.items():
        file = store.records.get(image).file
        rows = with_local_names(list(label_rows(words, file, known)), taxa)
        try:
            given = named_labels(rows, Path(file))
        except Refusal as refusal:  # it must not hold up an image
            log.warning("%s", refusal)
            continue
        for label in (named.label for named in given if named.label.species):
            known |= label.species
            change = store.labels.standing_change("keywords", "keywords in images")
            names = frozenset(store.renames.present(label.species))
            if len(known) <= MAX_SPECIES and not store.labels.is_in(change, image):
                for name in names:
                    store.metadata.note_taxon(name, Taxon(), machine=True)
                for frame in store.images.frames_with(image):
                    store.labels.add(change, frame, label)
            present = store.labels.last_given(image)
            if replace(label, species=names, machine=present.machine).adds_to(present):
                log.warning("%s has other keywords than its label. See `label --from`.", file)


def read_keyword_labels(store: Store, top: Path) -> LabelFile:
    """From an image, or from all those under a folder."""
    known, rows, unused = _known(store), list[LabelRow](), set[str]()
    for path in image_files(top):
        is_read = is_still_name(path.name) and path.stat().st_size <= MAX_FILE_BYTES
        data = path.read_bytes() if is_read else b""
        keywords = read_keywords(path, ends_of(path) if is_clip_name(path.name) else data)
        own = list(label_rows(keywords, as_text(path.absolute()), known))
        sha256 = sha256_of(path) if own else ""
        is_known = sha256 and store.images.in_file(sha256)  # or else it has changed since it came
        rows += [replace(row, sha256=sha256 if is_known else "") for row in own]
        unused.update(levels[-1] for levels in keywords if not own)
    listed = ", ".join(repr(word[:40]) for word in sorted(unused)[:20])
    note = f"These keywords name no known species: {listed}. See `species import`."
    notes = [note] if unused else []
    if not rows:
        kind = "a folder with no images that have" if top.is_dir() else "an image with no"
        raise Refusal(
            f"{as_text(top)} is {kind} species keywords, such as Species|fox. "
            + (notes[0] if notes else "Labels are also read from sheets and other tools' results.")
        )
    return LabelFile("the images' keywords", rows, notes)


def _known(store: Store) -> set[str]:
    """With the names that species had before, as the files still have those."""
    taxa, former = store.metadata.species_list(), (old for _, old, _ in store.renames.after(0))
    return {*store.labels.species_counts(), *former, *taxa, *map(str.lower, taxa.values())}
