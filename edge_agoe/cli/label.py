"""label."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shlex import join
from typing import TYPE_CHECKING

from edge_agoe.cli.options import OCCASION_DAYS, OCCASIONS_FROM, Opened, Origin, Sheet
from edge_agoe.cli.parameters import argument, flag, option
from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels, table_in
from edge_agoe.formats.label_rows import LabelFile
from edge_agoe.formats.label_sheet import SheetOptions
from edge_agoe.records.species import SEPARATOR, require_species
from edge_agoe.records.tags import require_tags

if TYPE_CHECKING:
    from edge_agoe.labelling.changes import LabelSummary
    from edge_agoe.store import Store

_LISTED = 20


def label(
    station: Opened,
    layout: Sheet,
    files: list[str] | None = argument("FILE", "Images or folders; or images by name.", None),
    species: list[str] | None = option("SPECIES", "What they show. Repeat it.", None, "--as"),
    count: int | None = option("N", "How many animals each image shows."),
    tag: list[str] | None = option("NAME=VALUE", "Such as sex=female. Repeat it."),
    sheet: Path | None = option(
        "SHEET", "A sheet, another tool's results, or images with keywords.", None, "--from"
    ),
    ignore_column: list[str] | None = option("NAME", "Do not keep this column as a tag."),
    latest: bool = flag("--latest", "Where a card has reused a name, the sheet means the newest."),
    min_confidence: float = option("F", "The least for a machine's label.", 0.5, min=0, max=1),
    vouch: bool = flag("--vouch", "Labels that do not say who gave them are a ranger's."),
    undo: bool = flag("--undo", "Take back the latest change."),
    change: int | None = option("N", "With --undo: that change, not the latest."),
    history: bool = flag("--history", "List the changes."),
    in_order: bool = flag("--in-order", "Prompt in order of arrival, not the most useful first."),
    confirm: str | None = option("SPECIES", "Prompt for what settles its detection history."),
    occasion_days: int = OCCASION_DAYS,
    occasions_from: Origin = OCCASIONS_FROM,
    rates: bool = flag("--rates", "Prompt for the random sample that tightens the rates."),
) -> None:
    """Label images by name, from a sheet, or with no arguments by prompts."""
    from edge_agoe.labelling import changes

    store, said = station.store, bool(species or tag or count is not None)
    prompts = in_order, confirm is not None, rates
    if sum([bool(files or said), sheet is not None, undo, history, *prompts]) > 1:
        raise Refusal(
            "Choose one of FILE --as SPECIES, --from, --undo, --history, --in-order, --confirm "
            "and --rates."
        )
    if bool(files) != said:
        raise Refusal("Give both the files and --as, as in: label IMG_0001.JPG --as bobcat")
    if change is not None and not undo:
        raise Refusal("--change goes with --undo.")
    if vouch and not sheet:
        raise Refusal("--vouch goes with --from.")
    if history:
        for each in store.labels.changes():
            undone = "  (undone)" if each.undone_at else ""
            print(f"{each.id}  {each.made_at}  {each.images} images  {each.description}{undone}")
    elif files:
        names = require_species(SEPARATOR.join(species)) if species else frozenset()
        print_summary(changes.label_files(store, files, names, count, _parse_tags(tag or ())))
    elif sheet:
        read = _read(store, sheet, replace(layout, ignored_columns=ignore_column or ()))
        _note("\n".join([f"Reading {read.description}.", *read.notes]))
        summary = changes.label_sheet(
            store, read, sheet, latest=latest, min_confidence=min_confidence, vouch=vouch
        )
        print_summary(summary)
        place_named_images(store, read, sheet)
    elif undo:
        taken = changes.undo(store, change)
        print(f"Undid change {taken.id} ({taken.description}), of {taken.images} image(s).")
    else:
        from edge_agoe.cli.prompts import Prompts
        from edge_agoe.goals import Goal
        from edge_agoe.predict.completion import complete
        from edge_agoe.survey.filters import one_species

        goal = Goal("rates" if rates else "teach")
        if confirm is not None:
            goal = Goal(
                "confirm", one_species(store, confirm), occasion_days, occasions_from is Origin.site
            )
        if goal.kind != "teach":
            complete(station)
        print(f"Labelled {Prompts(station, goal, in_order=in_order).run()} image(s).")


def place_named_images(store: "Store", read: LabelFile, path: Path) -> None:
    """Where a file of labels also says which deployment each image is from."""
    from edge_agoe.labelling.clock_zones import with_camera_times
    from edge_agoe.labelling.matching import deployments_of, named_labels
    from edge_agoe.survey.deployment_edits import place_images

    rows = with_camera_times(store, [row for row in read.rows if row.deployment])
    if count := place_images(store, deployments_of(store, named_labels(rows, path))):
        _note(f"{count} image(s) went to the deployments that the file names.")


def _read(store: "Store", path: Path, sheet: SheetOptions) -> LabelFile:
    from edge_agoe.formats.keywords import ends_of, read_keywords
    from edge_agoe.ingest.folders import is_image_name
    from edge_agoe.labelling.keywords import read_keyword_labels

    if not table_in(path) or (is_image_name(path.name) and read_keywords(path, ends_of(path))):
        return read_keyword_labels(store, path)
    return read_labels(path, sheet)


def _parse_tags(given: Sequence[str]) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise Refusal(f"--tag must be like sex=female, and not {text[:40]!r}.")
    return require_tags(dict(text.split("=", 1) for text in given))


def print_summary(summary: "LabelSummary") -> None:
    for name, near in summary.new_species.items():
        _note(f"New species: {name}.")
        if near:
            _note(f"  Did you mean {near}? If so: edge-agoe species rename {join([name, near])}")
    for sentence in summary.waiting[:_LISTED]:
        _note(f"{sentence}; its label is kept until it comes.")
    if len(summary.waiting) > _LISTED:
        _note(f"And {len(summary.waiting) - _LISTED} more like these.")
    counts = {
        "corrected": summary.corrected,
        "unchanged": summary.unchanged,
        "left blank": summary.blank,
        "kept as a ranger had them": summary.overruled,
        "waiting": len(summary.waiting),
    }
    others = "".join(f", {count} {what}" for what, count in counts.items() if count)
    if summary.machine:
        _note(f"{summary.machine} are machine labels, which a ranger's will override.")
    if summary.unsigned:
        _note(
            f"Nothing says who labelled {summary.unsigned} file(s), so those count as machine "
            "labels. If a person did, run this again with --vouch."
        )
    print(f"{summary.added} labelled{others}.", flush=True)


def _note(text: str) -> None:
    print(text, file=sys.stderr)
