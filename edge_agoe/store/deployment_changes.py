"""What each edit of the deployments replaced, so that it can be undone."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from edge_agoe.store.database import Table, now
from edge_agoe.store.deployments import Deployments, Row


@dataclass(frozen=True)
class DeploymentChange:
    id: int
    made_at: str
    description: str
    undone_at: str | None


class DeploymentChanges(Table):
    def all(self) -> list[DeploymentChange]:
        sql = "select id, made_at, description, undone_at from deployment_changes order by id"
        return [DeploymentChange(*row) for row in self._db.stream(sql)]

    def open(self, description: str) -> int:
        return self._db.insert("deployment_changes", made_at=now(), description=description)

    def note_images(self, change: int, deployment: int) -> None:
        """Before any of them moves, or any joins them."""
        sql = """
            insert or ignore into moves select ?, id, deployment, event from images
            where deployment = ?
        """
        self._db.write(sql, change, deployment)

    def close(self, change: int, before: Mapping[int, Row]) -> bool:
        """Keep only what differs now. Returns whether anything does."""
        sql = """
            delete from moves where change = ?
            and (deployment, event) = (select deployment, event from images where id = image)
        """
        self._db.write(sql, change)
        after = Deployments(self._db).rows()
        rows = {
            id_: before.get(id_) for id_ in {*before, *after} if before.get(id_) != after.get(id_)
        }
        if rows or self._db.value("select 1 from moves where change = ? limit 1", change):
            sql = "update deployment_changes set before = ? where id = ?"
            self._db.write(sql, rows, change)
            return True
        self._db.write("delete from deployment_changes where id = ?", change)
        return False

    def restore_rows(self, change: int) -> list[int]:
        """Returns the deployments that the change added, which still stand."""
        text = self._db.value("select before from deployment_changes where id = ?", change)
        before: dict[str, Row | None] = json.loads(text)
        for row in filter(None, before.values()):
            Deployments(self._db).put_row(row)
        return [int(id_) for id_, row in before.items() if row is None]

    def moves(self, change: int) -> dict[tuple[int, int], list[int]]:
        """Its images, by where they are now and where they were."""
        sql = """
            select images.deployment, moves.deployment, image
            from moves join images on id = image where change = ?
        """
        moved = defaultdict(list)
        for here, there, image in self._db.stream(sql, change):
            moved[here, there].append(image)
        return moved

    def finish_undo(self, change: int) -> None:
        sql = "update images set event = moves.event from moves where change = ? and image = id"
        self._db.write(sql, change)
        self._db.write("delete from moves where change = ?", change)
        self._db.write("update deployment_changes set undone_at = ? where id = ?", now(), change)
