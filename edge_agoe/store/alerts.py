"""The outbox of alerts, and the images that may raise one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge_agoe.store.database import AMONG, Table
from edge_agoe.store.facts import Fact

# Only a frame this near to the present raises alerts. That is more than any time zone's offset.
RECENT_SECONDS = 86400

_RECENT = f"moment between ?1 - {RECENT_SECONDS} and ?1 + {RECENT_SECONDS}"

# An answer that stood before its rule was made is recorded as "earlier", and never sent.
State = Literal["waiting", "sent", "dropped", "earlier"]


@dataclass(frozen=True)
class Alert:
    image: int
    species: str
    confidence: float
    id: int | None = None


class Alerts(Table):
    failure = Fact("alert_failure", str)

    def offer(self, image: int) -> None:
        """Have the rules see its answer, if it is recent."""
        sql = f"insert or ignore into alert_candidates select id from images where {_RECENT}"
        self._db.write(f"{sql} and id = ?2", time.time(), image)

    def candidates(self) -> list[int]:
        return self._db.column("select image from alert_candidates")

    def withdraw(self, images: Sequence[int]) -> None:
        sql = f"delete from alert_candidates where image {AMONG}"
        self._db.write(sql, images)

    def recent(self) -> list[int]:
        return self._db.column(f"select id from images where {_RECENT}", time.time())

    def species_in_event(self, rule: int, event: int) -> set[str]:
        sql = "select species from images join alerts on image = images.id where event = ?"
        return set(self._db.column(f"{sql} and rule = ?", event, rule))

    def is_quiet(self, rule: int, image: int, species: str, seconds: float) -> bool:
        """After an alert for that species at that camera. The period is on the camera's clock."""
        sql = """
            select 1 from images as this join images as other using (deployment)
            join alerts on alerts.image = other.id
            where this.id = ?2 and rule = ?1 and species = ?4 and state != 'earlier'
                and other.moment > this.moment - ?3 and other.moment < this.moment + ?3
        """
        return bool(self._db.value(sql, rule, image, seconds, species))

    def add(self, rule: int, alert: Alert, state: State, most_waiting: int) -> None:
        self._db.insert("alerts", rule=rule, state=state, **vars(alert))
        sql = """
            update alerts set state = 'dropped' where id in (
                select id from alerts where rule = ? and state = 'waiting'
                order by id desc limit -1 offset ?
            )
        """
        self._db.write(sql, rule, most_waiting)

    def waiting(self, rule: int) -> list[Alert]:
        sql = """
            select image, species, confidence, id from alerts
            where rule = ? and state = 'waiting' order by id
        """
        return [Alert(*row) for row in self._db.stream(sql, rule)]

    def waiting_images(self) -> dict[int, int]:
        """By their alerts' ids."""
        return dict(self._db.rows("select id, image from alerts where state = 'waiting'"))

    def close(self, alert: Alert, state: State) -> None:
        self._db.write("update alerts set state = ? where id = ?", state, alert.id)

    def forget(self, rule: int) -> None:
        self._db.write("delete from alerts where rule = ?", rule)
