"""The outbox of alerts."""

from dataclasses import dataclass
from typing import Literal

from edge_agoe.store.database import Database, Table
from edge_agoe.store.facts import Fact


@dataclass(frozen=True)
class Alert:
    id: int
    image: int
    species: str
    confidence: float


class Alerts(Table):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self.failure = Fact(db, "alert_failure", str)

    def is_suppressed(self, rule: int, image: int, species: str, quiet_seconds: float) -> bool:
        """By an alert for its event, or for its species at that camera within the quiet period.

        The period is on the camera's clock, so a card that is read at once gets the same alerts.
        """
        sql = """
            select exists (
                select 1 from images as this join images as other using (event)
                join alerts on alerts.image = other.id where this.id = ?2 and rule = ?1
            ) or exists (
                select 1 from images as this join images as other using (deployment)
                join alerts on alerts.image = other.id
                join predictions on predictions.image = other.id
                where this.id = ?2 and rule = ?1
                    and other.moment > this.moment - ?3 and other.moment < this.moment + ?3
                    and coalesce(alerts.species, first_species) = ?4
            )
        """
        return bool(self._db.value(sql, rule, image, quiet_seconds, species))

    def add(
        self, rule: int, image: int, species: str, confidence: float, most_waiting: int
    ) -> None:
        self._db.insert("alerts", rule=rule, image=image, species=species, confidence=confidence)
        sql = """
            update alerts set state = 'dropped' where id in (
                select id from alerts where rule = ? and state = 'waiting'
                order by id desc limit -1 offset ?
            )
        """
        self._db.write(sql, rule, most_waiting)

    def waiting(self, rule: int) -> list[Alert]:
        sql = """
            select id, image, coalesce(alerts.species, first_species),
                coalesce(alerts.confidence, first_confidence)
            from alerts join predictions using (image)
            where rule = ? and state = 'waiting' order by id
        """
        return [Alert(*row) for row in self._db.stream(sql, rule)]

    def waiting_images(self) -> dict[int, int]:
        """By their alerts' ids."""
        return dict(self._db.rows("select id, image from alerts where state = 'waiting'"))

    def count_waiting(self) -> int:
        return int(self._db.value("select count(*) from alerts where state = 'waiting'"))

    def close(self, alert: Alert, state: Literal["sent", "dropped"]) -> None:
        self._db.write("update alerts set state = ? where id = ?", state, alert.id)

    def forget(self, rule: int) -> None:
        self._db.write("delete from alerts where rule = ?", rule)
