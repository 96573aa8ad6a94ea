"""Labels whose image has not arrived."""

import json
from dataclasses import dataclass
from sqlite3 import Row

from edge_agoe.records.boxes import as_boxes
from edge_agoe.records.names import folded_parts
from edge_agoe.records.tags import as_groups
from edge_agoe.store.database import Table
from edge_agoe.store.files import named
from edge_agoe.store.labels import Label

_STANDING = "from waiting join changes on changes.id = change where undone_at is null"


@dataclass(frozen=True)
class ImageName:
    """How a label names its image. The last two are empty unless they are to decide."""

    name: str
    sha256: str = ""
    taken: str = ""


@dataclass(frozen=True)
class WaitingLabel:
    id: int
    change: int
    target: ImageName
    label: Label
    after_file: int


class Waiting(Table):
    def add(self, change: int, target: ImageName, label: Label, after_file: int) -> None:
        self._db.insert(
            "waiting",
            change=change,
            **vars(target),
            last_part=folded_parts(target.name)[-1],
            species=sorted(label.species),
            counts=label.counts,
            boxes=label.boxes,
            tags=label.tags,
            machine=label.machine,
            confidence=label.confidence,
            model=label.model,
            after_file=after_file,
        )

    def remove(self, label: WaitingLabel) -> None:
        self._db.write("delete from waiting where id = ?", label.id)

    def pass_over(self, label: WaitingLabel, latest_file: int) -> None:
        self._db.write("update waiting set after_file = ? where id = ?", latest_file, label.id)

    def count(self) -> int:
        return int(self._db.value(f"select count(*) {_STANDING}"))

    def all(self) -> list[WaitingLabel]:
        return self._select("true")

    def with_news(self) -> list[WaitingLabel]:
        """Those for which a file of that name, or the image itself, has come."""
        return self._select(f"""
            exists (select 1 from files where {named("last_part")} and files.id > after_file)
            or last_part glob '{"[0-9]" * 14}-*' and exists (  -- see names.without_upload_time
                select 1 from files
                where files.name = substr(last_part, 16) and files.id > after_file
            )
            or exists (select 1 from images where images.sha256 = waiting.sha256)
            or exists (select 1 from hashes where hashes.sha256 = waiting.sha256)
            or exists (select 1 from clips where clips.sha256 = waiting.sha256)
        """)

    def _select(self, condition: str) -> list[WaitingLabel]:
        sql = f"select waiting.* {_STANDING} and ({condition}) order by waiting.id"
        return list(map(_waiting_label, self._db.named_rows(sql)))


def _waiting_label(row: Row) -> WaitingLabel:
    label = Label(
        species=frozenset(json.loads(row["species"])),
        counts=json.loads(row["counts"]),
        machine=bool(row["machine"]),
        confidence=row["confidence"],
        boxes={name: as_boxes(stored) for name, stored in json.loads(row["boxes"]).items()},
        model=row["model"],
        tags={name: as_groups(stored) for name, stored in json.loads(row["tags"]).items()},
    )
    target = ImageName(row["name"], row["sha256"], row["taken"])
    return WaitingLabel(row["id"], row["change"], target, label, row["after_file"])
