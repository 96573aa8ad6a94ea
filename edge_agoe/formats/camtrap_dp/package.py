"""A package's descriptor, and where its tables are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel

from edge_agoe.errors import Refusal
from edge_agoe.formats import text_table
from edge_agoe.formats.label_rows import read_bytes


class _Resource(BaseModel):
    name: str
    path: str | list[str] = []
    encoding: str | None = None


class _Taxon(BaseModel):
    scientificName: str
    vernacularNames: dict[str, str] = {}


class Package(BaseModel):
    resources: list[_Resource]
    profile: Any = None
    taxonomic: list[_Taxon] = []
    sources: list[dict[str, Any]] = []
    project: Any = None
    contributors: Any = None

    def require_release(self, folder: Path) -> None:
        """The observations of its drafts have other columns, with other meanings."""
        if draft := re.search(r"camtrap-dp/(0[\d.]*)", str(self.profile)):
            raise Refusal(
                f"The package in {folder} is Camtrap DP {draft[1][:20]}, and labels are read from "
                "version 1.0 on. Export it again as 1.0 or later."
            )

    def texts(self, folder: Path, name: str) -> Iterator[tuple[str, str]]:
        """The path and the text of each part of a table."""
        resource = next((each for each in self.resources if each.name == name and each.path), None)
        if not resource:
            raise Refusal(
                f"The data package in {folder} has no table of {name}. It is no Camtrap DP."
            )
        for part in [resource.path] if isinstance(resource.path, str) else resource.path:
            if re.search(r"://|\0|^/", part) or ".." in PurePosixPath(part).parts:
                raise Refusal(
                    f"The table {part!r} is outside {folder}. Copy it in, and mend its path."
                )
            is_unicode = (resource.encoding or "utf").lower().startswith("utf")
            encoding = None if is_unicode else resource.encoding
            # The tables may have been packed or unpacked since the descriptor was written.
            paths = (folder / name for name in (part, f"{part}.gz", part.removesuffix(".gz")))
            path = next(filter(os.path.isfile, paths), folder / part)
            yield part, text_table.as_text(path, read_bytes(path), encoding)
