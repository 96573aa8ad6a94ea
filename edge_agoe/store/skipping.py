"""The key frames that the teacher skips, while an adapted backbone's sure answers hold."""

from collections.abc import Collection

from edge_agoe.accuracy.benefit import Saving
from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.store.database import AMONG, Table, quoted
from edge_agoe.store.models import Model, Models
from edge_agoe.store.second_look import SecondLookState

# A frame is skipped from the first confidence up, and is seen after all if it falls to the second.
_SURE, _DOUBTED = 0.8, 0.7
# Of the latest sure answers that the teacher saw, no more than one in twenty may have changed.
_LEAST_CHECKS, _MOST_CHECKS, _MOST_CHANGED = 40, 160, 0.05
_REACH = 4096  # key frames, among which those are sought
_AUDITED = "sha256 < '2'"  # one in eight, whatever it shows

# A wrong `empty` loses the animal, so the teacher sees every one.
_NAMES_NOTHING = f"in ({quoted(EMPTY)}, {quoted(ANIMAL)})"


class Skipping(Table):
    def skippable(self, keys: Collection[int]) -> set[int]:
        """Those that the teacher has not seen, and has no need to learn from."""
        serving, teacher = Models(self._db).serving(), SecondLookState(self._db).teacher_model()
        if not teacher:
            return set()
        sql = f"""
            select id from images as frame cross join predictions on image = id
            where id {AMONG} and model = ? and confidence >= {_SURE} and not {_AUDITED}
                and species not {_NAMES_NOTHING} and not coalesce(novel, 1)
                and not exists (select 1 from embeddings where model = ? and image = frame.id)
                and not exists (
                    select 1 from images cross join labels on image = images.id
                    where event = frame.event and current
                )
        """
        sure = set(self._db.column(sql, keys, serving.id, teacher.id))
        return sure if sure and self._is_trusted(serving, teacher) else set()

    def note(self, keys: Collection[int], skipped: Collection[int]) -> None:
        sql = f"update images set skipped = id {AMONG} where id {AMONG}"
        self._db.write(sql, skipped, keys)

    def reconsider(self, image: int) -> None:
        """After a new answer, which may be less sure."""
        sql = f"""
            update images set second_look_done = 0 where id = ?1 and skipped and not evicted and (
                select coalesce(confidence, 0) <= {_DOUBTED} or novel or species {_NAMES_NOTHING}
                from predictions where image = ?1
            )
        """
        self._db.write(sql, image)

    def reopen_event_of(self, image: int) -> None:
        sql = """
            update images set second_look_done = 0 where not evicted and event = (
                select event from images
                where skipped and event = (select event from images where id = ?)
            )
        """
        self._db.write(sql, image)

    def saving(self) -> Saving | None:
        teacher = SecondLookState(self._db).teacher_model()
        sql = "select count(*), min(id) from images indexed by skipped_images where skipped"
        ((skipped, first),) = self._db.rows(sql)
        if not (skipped and teacher):
            return None
        sql = "select count(*) from embeddings where model = ? and image > ?"
        seen = self._db.value(sql, teacher.id, first)
        return Saving(skipped, seen, *self._checks(Models(self._db).serving(), teacher))

    def _is_trusted(self, serving: Model, teacher: Model) -> bool:
        """The starting backbone never is, so that its answers do not depend on the cards' order."""
        if serving == Models(self._db).frozen():
            return False
        checked, changed = self._checks(serving, teacher)
        return checked >= _LEAST_CHECKS and changed <= _MOST_CHANGED * checked

    def _checks(self, serving: Model, teacher: Model) -> tuple[int, int]:
        """A later label changes an answer too, and counts against it."""
        sql = f"""
            select count(*), count(*) filter (where species != first_species) from (
                select species, first_species
                from (select image from embeddings where model = ? order by 1 desc limit {_REACH})
                cross join predictions using (image)
                where first_model = ? and first_confidence >= {_SURE} and version
                    and first_species not {_NAMES_NOTHING}
                order by image desc limit {_MOST_CHECKS}
            )
        """
        checked, changed = self._db.rows(sql, teacher.id, serving.id)[0]
        return checked, changed
