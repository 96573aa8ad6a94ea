"""Reading a model's file, which a user has named or the hub has provided."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub

from edge_agoe.errors import Refusal
from edge_agoe.models.manifest import Manifest

log = logging.getLogger(__name__)

MAX_BYTES = 2**30  # MegaDetector v5 takes 0.55 GiB


def from_hub(repository: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the types vary with the hub client's version
        log.debug("%s: %s", repository, error)
        raise Refusal(f"huggingface.co did not provide {repository}.") from error


def download_backbone(manifests: Sequence[Manifest]) -> tuple[Manifest, Path]:
    """The first of these that the hub provides."""
    first = manifests[0].hub_repository
    for manifest in manifests:
        try:
            file = from_hub(manifest.hub_repository)
        except Refusal:
            continue
        if manifest is not manifests[0]:
            log.warning(
                "The hub did not provide %s, so this station uses %s. For the default, create a "
                "station with --weights FILE.",
                *(first, manifest.hub_repository),
            )
        return manifest, file
    raise Refusal(
        "No starting weights: huggingface.co cannot be reached. Download model.safetensors of "
        f"{first} on another computer, and pass it with --weights FILE."
    )


@contextmanager
def model_file(path: Path, role: str) -> Iterator[bytes]:
    """Its bytes. A refusal of them gets the file's name, and the role that it was meant for."""
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise Refusal(f"It is not a file of at most {MAX_BYTES >> 20} MiB.")
        yield path.read_bytes()
    except OSError as error:
        flag = role.replace(" ", "-")
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check --{flag}.") from error
    except Refusal as cause:
        raise Refusal(f"{path} cannot be the {role}. {cause}") from cause


def is_safetensors(data: bytes) -> bool:
    return data[8:9] == b"{"
