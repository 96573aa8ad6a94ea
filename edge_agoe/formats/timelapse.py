"""Timelapse's CSV. It comes back in as a sheet."""

from collections.abc import Iterator

from edge_agoe.formats.cells import Cell
from edge_agoe.formats.survey import Survey

COLUMNS = (
    *("File", "RelativePath", "DateTime"),
    *("Species", "Count", "MachineLabel", "Prediction", "Confidence", "Sha256"),
)


def rows(survey: Survey) -> Iterator[tuple[Cell, ...]]:
    """Species holds only rangers' labels, so that whatever is typed there is imported as one.

    A second species is a second row, as with Timelapse's own duplicates. One blank DateTime would
    make it refuse the whole sheet, so an undated image has its file's time.
    """
    for record in survey.files:
        *folders, name = record.file.split("/")
        where = name, "\\".join(folders), record.taken.isoformat(" ")
        guess = record.prediction
        rest = *((guess.species, guess.confidence) if guess else (None, None)), record.sha256
        if not record.labels:
            yield *where, None, None, None, *rest
        for label in record.labels:
            ranger, machine = (label.species, None) if record.by_ranger else (None, label.species)
            yield *where, ranger, label.count, machine, *rest
