"""Deployments, and which images are in each."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from edge_agoe.records.deployment import Contents, Deployment, as_moment, first_second, last_second
from edge_agoe.store.cards import Cards
from edge_agoe.store.database import AMONG, Table

_COLUMNS = (
    *("id", "state", "name", "camera", "camera_name", "serial", "model", "site", "folder"),
    *("found_in", "latitude", "longitude", "timezone", "start", "finish", "downtime", "details"),
    *("suggestion", "ran_until", "empty_until"),
)

Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Member:
    """An image of a deployment."""

    image: int
    card: int
    taken: datetime | None
    is_shifted: bool


class Deployments(Table):
    def all(self) -> dict[int, Deployment]:
        rows = self.rows()
        given = {row["name"].casefold() for row in rows.values() if row["name"]}
        return {id_: _deployment(row, given) for id_, row in rows.items()}

    def rows(self) -> dict[int, Row]:
        rows = self._db.named_rows("select * from deployments order by id")
        return {row["id"]: dict(row) for row in rows}

    def put(self, deployment: Deployment) -> Deployment:
        """With no id it is a new one, and with no camera number it has a new camera."""
        camera = deployment.camera or self.new_camera()
        row = vars(deployment) | {
            "id": deployment.id or None,
            "name": deployment.name if deployment.named else None,
            "camera": camera,
            "finish": deployment.end,
            "downtime": deployment.downtime,
            "details": dict(deployment.details),
        }
        self.put_row(row)
        id_ = deployment.id or self._db.value("select last_insert_rowid()")
        return replace(deployment, id=id_, camera=camera)

    def put_row(self, row: Mapping[str, Any]) -> None:
        self._db.write(
            f"""
            insert into deployments ({", ".join(_COLUMNS)}) values (?{", ?" * len(_COLUMNS[1:])})
            on conflict do update set {", ".join(f"{c} = excluded.{c}" for c in _COLUMNS[1:])}
            """,
            *map(row.get, _COLUMNS),  # an undo may bring a row of an earlier format
        )

    def suggest(self, waiting: int, like: int | None) -> None:
        self._db.write("update deployments set suggestion = ? where id = ?", like, waiting)

    def new_camera(self) -> int:
        tables = "deployments", "clocks"
        return 1 + max(int(self._db.value(f"select max(camera) from {t}") or 0) for t in tables)

    def remove(self, deployment: int) -> None:
        """It must have no images."""
        self._db.write("delete from deployments where id = ?", deployment)

    def has_images(self, deployment: int) -> bool:
        return bool(self._db.value("select 1 from images where deployment = ? limit 1", deployment))

    def of_image(self, image: int) -> int:
        return int(self._db.value("select deployment from images where id = ?", image))

    def contents(self, deployment: Deployment) -> Contents:
        dated = "from images where deployment = ?1 and captured_at is not null"
        start, end = deployment.start, deployment.end
        (row,) = self._db.rows(
            f"""
            select (select count(*) from images where deployment = ?1),
                (select captured_at {dated} order by moment limit 1),
                (select captured_at {dated} order by moment desc limit 1),
                (select count(*) {dated} and moment < ?2)
                    + (select count(*) {dated} and moment >= ?3 + 1),
                (select card from images where deployment = ?1 order by id desc limit 1)
            """,
            deployment.id,
            start and as_moment(first_second(start)),
            end and as_moment(last_second(end)),
        )
        return Contents(row[0], row[1], row[2], row[3], row[4] and Cards(self._db).get(row[4]))

    def members(self, deployment: int) -> list[Member]:
        """Card by card, and then in order of time."""
        sql = """
            select id, card, captured_at, camera_time is not null from images
            where deployment = ? order by card, moment, id
        """
        return [
            Member(image, card, taken and datetime.fromisoformat(taken), bool(is_shifted))
            for image, card, taken, is_shifted in self._db.stream(sql, deployment)
        ]

    def move(self, images: Collection[int], deployment: int) -> None:
        """Their events are left to be regrouped."""
        sql = f"update images set deployment = ? where id {AMONG}"
        self._db.write(sql, deployment, images)

    def latest(self, limit: int) -> list[int]:
        """Those that images have come from, the most lately first."""
        sql = """
            select id from (
                select id, (select max(id) from images where deployment = deployments.id) as last
                from deployments
            ) where last order by last desc limit ?
        """
        return self._db.column(sql, limit)


def _deployment(row: Row, given: Collection[str]) -> Deployment:
    name = f"card-{row['id']}" if row["state"] == "unassigned" else str(row["id"])
    while name in given:
        name = f"unnamed-{name}"
    fields: Row = {key: value for key, value in row.items() if key != "finish"} | {
        "name": row["name"] or name,
        "named": row["name"] is not None,
        "end": row["finish"],
        "downtime": tuple(map(tuple, json.loads(row["downtime"]))),
        "details": json.loads(row["details"]),
    }
    return Deployment(**fields)
