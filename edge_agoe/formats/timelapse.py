"""Timelapse's CSV. It comes back in as a sheet."""

from collections.abc import Iterator

from edge_agoe.formats.cells import Cell
from edge_agoe.formats.survey import Survey

COLUMNS = (
    *("File", "RelativePath", "DateTime"),
    *("Species", "Count", "MachineLabel", "Prediction", "Confidence", "Sha256"),
)


def rows(survey: Survey) -> Iterator[tuple[Cell, ...]]:
    """Species holds a ranger's word alone, so that whatever is typed there comes back as one.

    A second species is a second row, as with Timelapse's own duplicates. One blank DateTime would
    make it refuse the whole sheet, so an undated image has its file's time.
    """
    for shot in survey.files:
        *folders, name = shot.file.split("/")
        where = name, "\\".join(folders), shot.taken.isoformat(" ")
        guess = shot.prediction
        rest = *((guess.species, guess.confidence) if guess else (None, None)), shot.sha256
        if not shot.labels:
            yield *where, None, None, None, *rest
        for label in shot.labels:
            ranger, machine = (label.species, None) if shot.by_ranger else (None, label.species)
            yield *where, ranger, label.count, machine, *rest
