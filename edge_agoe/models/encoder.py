"""What the program needs of a backbone, whichever network it is and wherever it runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from edge_agoe.online.ridge import Floats

EMBEDDING_TYPE = "<f2"


class Encoder(Protocol):
    """Any number of threads may use one."""

    provider: str  # where it runs
    batch: int  # the number of images that it is quickest with
    takes_crops: bool
    failures: list[str]  # why better providers were passed over

    def embed(self, small_copies: Sequence[bytes]) -> Sequence["Floats"]: ...

    def embed_crops(self, crops: Sequence[bytes]) -> Sequence["Floats"]: ...


def embed(encoder: Encoder, small_copies: Sequence[bytes]) -> list["Floats"]:
    """Rounded as they are stored, so that scoring an image again gives the same answer."""
    return [vector.astype(EMBEDDING_TYPE) for vector in encoder.embed(small_copies)]


def embed_crops(encoder: Encoder, crops: Sequence[bytes]) -> list["Floats"]:
    return [vector.astype(EMBEDDING_TYPE) for vector in encoder.embed_crops(crops)]
