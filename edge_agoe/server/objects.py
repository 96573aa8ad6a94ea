"""Where files lie, each under its SHA-256: a folder, or an S3 bucket.

`put` returns once the file would survive a crash, so that a row may name it. `check`, like the
others, raises `Unavailable` if the place cannot be reached.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.server.rejections import Unavailable


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, sha256: str, data: bytes) -> None:
        with _explained(self._root):
            write_durably(self._path(sha256), data)

    def read(self, sha256: str, start: int, length: int) -> bytes:
        with _explained(self._root), self._path(sha256).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def check(self) -> None:
        with _explained(self._root):
            self._root.mkdir(0o700, parents=True, exist_ok=True)

    def _path(self, sha256: str) -> Path:
        return self._root / sha256[:2] / sha256


class Bucket:
    """Its address and credentials are boto3's own, such as `AWS_ENDPOINT_URL`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        if not self._name or "://" in url.removeprefix("s3://"):
            raise Refusal("--bucket needs a name, or a URL such as s3://name/prefix.")
        config = Config(
            connect_timeout=10,
            max_pool_connections=40,
            retries={"mode": "standard"},
            # Many stores other than Amazon's refuse these checksums. Files have their own hashes.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._client = boto3.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise Refusal(f"Cannot use {url}: {error}. Check the AWS_ variables.") from error

    def put(self, sha256: str, data: bytes) -> None:
        with _explained(self._url):
            self._client.put_object(Bucket=self._name, Key=self._prefix + sha256, Body=data)

    def read(self, sha256: str, start: int, length: int) -> bytes:
        key, span = self._prefix + sha256, f"bytes={start}-{start + length - 1}"
        with _explained(self._url):
            found = self._client.get_object(Bucket=self._name, Key=key, Range=span)
            return bytes(found["Body"].read())

    def check(self) -> None:
        with _explained(self._url):
            self._client.head_bucket(Bucket=self._name)


@contextmanager
def _explained(place: object) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, OSError) as error:
        raise Unavailable(f"Cannot use the files in {place}: {error}") from error
