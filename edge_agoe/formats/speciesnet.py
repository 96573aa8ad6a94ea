"""SpeciesNet's predictions, as machine labels."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from edge_agoe.formats.label_rows import LabelRow, binomial
from edge_agoe.records.kinds import NO_RESULT


class _Prediction(BaseModel, protected_namespaces=()):
    filepath: str
    prediction: str | None = None  # missing where the image failed
    prediction_score: Annotated[float, Field(ge=0, le=1.001)] | None = None
    model_version: object = ""


class _Results(BaseModel):
    predictions: list[_Prediction]


def read(document: Any) -> Iterator[LabelRow]:
    for number, each in enumerate(_Results.model_validate(document).predictions, 1):
        common, scientific = names_in(each.prediction or "")
        yield LabelRow(
            f"prediction {number}",
            each.filepath,
            common,
            machine=True,
            confidence=each.prediction_score and min(1, each.prediction_score),
            scientific_name=scientific,
            coarse=is_group(scientific),
            model=f"SpeciesNet {each.model_version or ''}".strip(),
        )


def is_group(scientific_name: str) -> bool:
    """A classifier that is unsure of the species rolls up to its genus, family, order or class."""
    return len(scientific_name.split()) == 1


def names_in(taxon: str) -> tuple[str, str]:
    """The common and the scientific name, from id;class;order;family;genus;species;common name."""
    *ranks, common = (part.strip() for part in taxon.split(";"))
    if common == NO_RESULT:
        return "", ""
    if len(ranks) != 6:
        return common, ""
    higher = next(filter(None, reversed(ranks[1:4])), "").capitalize()
    scientific = binomial(*ranks[4:]) or higher
    return common or scientific, scientific
