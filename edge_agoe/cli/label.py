"""label."""

import sys
from pathlib import Path
from shlex import join
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.cli import options
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels
from edge_agoe.formats.label_sheet import SheetOptions
from edge_agoe.formats.species import SEPARATOR, require_species

if TYPE_CHECKING:
    from edge_agoe.labelling.changes import LabelSummary

_LISTED = 20


def label(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Images or folders, by path; or images by name."),
    ] = None,
    state: State = DEFAULT_STATE,
    species: Annotated[
        list[str] | None,
        typer.Option("--as", metavar="SPECIES", help="What they show. Repeat it for several."),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="SHEET",
            help="A sheet of files and species, or another tool's results.",
        ),
    ] = None,
    encoding: options.Encoding = None,
    file_column: options.FileColumn = None,
    species_column: options.SpeciesColumn = None,
    latest: Annotated[
        bool,
        typer.Option(
            "--latest", help="Where a card has reused a name, the sheet means the newest."
        ),
    ] = False,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, metavar="F", help="The least for a machine's label.")
    ] = 0.5,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the latest change.")] = False,
    change: Annotated[
        int | None, typer.Option(metavar="N", help="With --undo: that change, not the latest.")
    ] = None,
    history: Annotated[bool, typer.Option("--history", help="List the changes.")] = False,
    in_order: Annotated[
        bool,
        typer.Option("--in-order", help="Prompt in order of arrival, not the most useful first."),
    ] = False,
) -> None:
    """Label images by name, from a sheet, or with no arguments by prompts."""
    from edge_agoe.labelling import changes

    if sum([bool(files or species), sheet is not None, undo, history, in_order]) > 1:
        raise Refusal("Choose one of FILE --as SPECIES, --from, --undo, --history and --in-order.")
    if bool(files) != bool(species):
        raise Refusal("Give both the files and --as, as in: label IMG_0001.JPG --as bobcat")
    if change is not None and not undo:
        raise Refusal("--change goes with --undo.")
    with opened(state) as station:
        store = station.store
        if history:
            for each in store.labels.changes():
                undone = "  (undone)" if each.undone_at else ""
                print(
                    f"{each.id}  {each.made_at}  {each.images} images  {each.description}{undone}"
                )
            return
        if files and species:
            names = require_species(SEPARATOR.join(species))
            print_summary(changes.label_files(store, files, names))
        elif sheet:
            read = read_labels(sheet, SheetOptions(encoding, file_column, species_column))
            _note(f"Reading {read.description}.")
            print_summary(
                changes.label_sheet(
                    store, read, sheet, latest=latest, min_confidence=min_confidence
                )
            )
        elif undo:
            taken = changes.undo(store, change)
            print(f"Undid change {taken.id} ({taken.description}), of {taken.images} image(s).")
        else:
            from edge_agoe.cli.prompts import Prompts

            print(f"Labelled {Prompts(station, in_order=in_order).run()} image(s).")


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
    print(f"{summary.added} labelled{others}.", flush=True)


def _note(text: str) -> None:
    print(text, file=sys.stderr)
