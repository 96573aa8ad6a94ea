"""What the tools that write tables of labels call their columns.

Headings are compared without case, spaces or punctuation. Where a table has several of one kind,
the earliest here wins.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

FILES = (
    *("filepath", "file", "filename", "image", "imagename", "imagefile", "photo", "path"),
    *("absolutepath", "imagepath", "fullpath"),  # Camelot's is the first
)
SPECIES = (
    *("label", "commonname", "speciescommonname", "vernacularname", "species", "speciesname"),
    *("animal", "class", "species1", "specificepithet"),
)
PREDICTIONS = "prediction", "predictedspecies", "predictedclass", "predictedlabel", "top1", "guess1"
TAXA = "scientificname", "latinname", "binomial"
COUNTS = (
    *("count", "numberofanimals", "groupsize", "metadatacount", "numberofobjects"),
    *("sightingcount", "sightingquantity"),  # TrapTagger's and Camelot's
    *("quantity", "individualcount", "numberofindividuals", "nindividuals", "individuals"),
    *("animalcount", "speciescount", "numanimals", "noofanimals"),
)
SOURCES = "labelsource", "classificationmethod"
SCORE = re.compile(r"(?!agoe|first|.*base$).*(conf|confidence|score|prob|probability)1?")
MACHINE = re.compile(r"ai|machine|computer vision|megadetector.*|speciesnet.*|deepfaune.*", re.I)
# These describe the file, or what a program made of it, and not the animal.
NO_TAG = re.compile(
    r"(date|time|delta|gps|exif|bbox|file|folder|root|absolute|unnamed|camera|image).*"
    r"|id|x?\d*|(trap)?(station|site|location)(name)?|latitude|longitude|deleteflag|datatype"
    r"|nimages|make|model|hierarchicalsubject|metadataspecies"
)


class Classifier(NamedTuple):
    """A program whose table is its own answers. None of the other columns is a tag."""

    name: str
    marks: set[str]  # the columns that tell it apart
    verified: str = ""  # the column that says a person has checked a row


_CLASSIFIERS = (
    Classifier("AddaxAI", {"humanverified"}, "humanverified"),
    Classifier("DeepFaune", {"predictionbase", "scorebase"}),
    Classifier("MLWIC", {"guess1", "confidence1"}),
)


def classifier_of(keys: Collection[str]) -> Classifier | None:
    return next((each for each in _CLASSIFIERS if each.marks.issubset(keys)), None)


@lru_cache(8)  # a table's rows all ask the same
def score_column(keys: tuple[str, ...]) -> str:
    """A species' score, and only failing that a box's."""
    scores = filter(SCORE.fullmatch, keys)
    return min(scores, key=lambda key: bool(re.match("det|md|b?box", key)), default="")
