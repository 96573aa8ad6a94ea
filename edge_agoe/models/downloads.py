"""Published models. Each default is pinned, so that every station gets the same bytes."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import OfflineModeIsEnabled

from edge_agoe.disk import sha256_of
from edge_agoe.errors import Refusal

DEFAULT_DETECTOR = "MegadetectorLite"
DEFAULT_TEACHER, PEOPLE_DETECTOR = "facebook/dinov2-small", "facebook/detr-resnet-50"
IMAGE_TEXT_MODEL = "google/siglip2-base-patch16-224"
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.model"
# For each repository on the hub: a commit, and the SHA-256 of its weights and of any tokenizer.
PINS: dict[str, tuple[str, ...]] = {
    "timm/mobilenetv2_100.ra_in1k": (
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    ),
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": (
        "331fb803779522b685cf942e15f914fb6741c1eb",
        "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    ),
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    DEFAULT_TEACHER: (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    PEOPLE_DETECTOR: (
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    ),
    IMAGE_TEXT_MODEL: (
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
    ),
}
# The hub's native downloader gives an error's number only in its text.
_FULL_DISK = re.compile(rf"(Errno|os error) ({errno.ENOSPC}|{errno.EDQUOT})\b")


class NotProvided(Refusal):
    """The server was reached, and does not give this file."""


def from_hub(repository: str, file: str = WEIGHTS) -> Path:
    """In the hub's cache. A copy there that has gone bad is replaced."""
    revision, *hashes = PINS.get(repository, ["main"])
    sha256 = hashes[file == TOKENIZER] if hashes else None
    for _ in range(2):
        with _explained(repository):
            path = Path(hf_hub_download(repository, file, revision=revision))
            if sha256 is None or sha256_of(path) == sha256:
                return path
            path.resolve().unlink()
            path.unlink(missing_ok=True)
    raise Refusal(f"The download of {repository} does not have the published SHA-256.")


def from_url(url: str, name: str) -> bytes:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise Refusal("HF_HUB_OFFLINE is set, so nothing is downloaded.")
    with _explained(name):
        return httpx.get(url, follow_redirects=True, timeout=20).raise_for_status().content


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """The clients wrap the network's errors, so a bare error of the system is this machine's."""
    try:
        yield
    except Exception as error:  # the types vary with the hub client's version
        cache, cause = constants.HF_HUB_CACHE, error.__cause__ or error
        if _FULL_DISK.search(f"{error} {cause}"):
            raise Refusal(f"The disk of {cache} is full. Free some space for {name}.") from error
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            place = error.filename or cache
            raise Refusal(f"Cannot use {place} for {name}: {error.strerror}.") from error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise NotProvided(f"The server did not provide {name}: HTTP {status}.") from error
        said = str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
        if isinstance(cause, OfflineModeIsEnabled):
            said = "HF_HUB_OFFLINE is set"
        raise Refusal(f"The download of {name} failed: {said[:150]}.") from error


def is_pinned(weights: bytes, repository: str) -> bool:
    """Only the default weights are known to keep their answers in 8 bits."""
    return hashlib.sha256(weights).hexdigest() == PINS[repository][1]
