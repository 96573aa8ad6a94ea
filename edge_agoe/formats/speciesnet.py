"""SpeciesNet's predictions, as machine labels."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from edge_agoe.formats.label_rows import LabelRow
from edge_agoe.records.kinds import NO_RESULT
from edge_agoe.records.species import Taxon


class _Prediction(BaseModel, protected_namespaces=()):
    filepath: str
    prediction: str | None = None  # missing where the image failed
    prediction_score: Annotated[float, Field(ge=0, le=1.001)] | None = None
    model_version: object = ""


class _Results(BaseModel):
    predictions: list[_Prediction]


def read(document: Any) -> Iterator[LabelRow]:
    for number, each in enumerate(_Results.model_validate(document).predictions, 1):
        common, taxon = names_in(each.prediction or "")
        yield LabelRow(
            f"prediction {number}",
            each.filepath,
            common,
            machine=True,
            confidence=each.prediction_score and min(1, each.prediction_score),
            taxon=taxon,
            model=f"SpeciesNet {each.model_version or ''}".strip(),
        )


def names_in(text: str) -> tuple[str, Taxon]:
    """The common name and the taxon, from id;class;order;family;genus;species;common name."""
    *ranks, common = (part.strip() for part in text.split(";"))
    if common == NO_RESULT:
        return "", Taxon()
    taxon = Taxon.of(*ranks[1:]) if len(ranks) == 6 else Taxon()
    return common or taxon.scientific_name, taxon
