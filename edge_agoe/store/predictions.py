"""Each image's first prediction, which is kept for good, and its current one."""

import json
from collections.abc import Sequence

from edge_agoe.boxes import Box
from edge_agoe.formats.kinds import ANIMAL
from edge_agoe.formats.species import UNKNOWN
from edge_agoe.inference.prediction import Observation, Prediction
from edge_agoe.store.database import Table
from edge_agoe.store.heads import Heads

# Accuracy is about species. Counting the detector's `empty` but not its `animal` would bias it.
CHECKABLE = f"(not first_without_head and first_species not in ('{UNKNOWN}', '{ANIMAL}'))"
_OUTDATED = "from predictions where head < ? and not fixed"


class Predictions(Table):
    def put(self, image: int, prediction: Prediction, model: str, head_version: int) -> None:
        """It replaces only the prediction of an earlier head."""
        sql = "select 1 from predictions where image = ? and (head >= ? or fixed)"
        if self._db.value(sql, image, head_version):
            return
        self._db.write(
            """
            insert into predictions values (?1, ?2, ?3, ?4, ?2, ?3, ?4, ?5, ?6, false, ?7)
            on conflict (image) do update
            set species = ?2, confidence = ?3, model = ?4, head = ?5, novel = ?6
            """,
            *(image, prediction.species, prediction.confidence),
            *(model, head_version, prediction.novel, prediction.without_head),
        )
        self._db.write("delete from observations where image = ?", image)
        for each in prediction.observations:
            self._db.insert(
                "observations", image=image, **vars(each) | {"box": json.dumps(each.box)}
            )

    def outdate(self, image: int) -> None:
        self._db.write("update predictions set head = 0 where image = ?", image)

    def observations(self, image: int) -> list[Observation]:
        sql = (
            "select box, species, confidence, source from observations where image = ? order by id"
        )
        return [
            Observation(Box(*json.loads(box)), *rest) for box, *rest in self._db.rows(sql, image)
        ]

    def set_fixed(self, image: int, fixed: bool) -> None:
        """An image without its small copy cannot be predicted again."""
        self._db.write("update predictions set fixed = ? where image = ?", fixed, image)

    def current(self, images: Sequence[int]) -> list[Prediction]:
        sql = "select species, confidence, novel from predictions where image = ?"
        return [Prediction(*row) for image in images for row in self._db.rows(sql, image)]

    def first(self, image: int) -> Prediction:
        sql = "select first_species, first_confidence from predictions where image = ?"
        return Prediction(*self._db.rows(sql, image)[0])

    def older_than(self, head_version: int, limit: int) -> list[int]:
        """Their images, the newest first."""
        sql = f"select image {_OUTDATED} order by head desc, image desc limit ?"
        return self._db.column(sql, head_version, limit)

    def count_outdated(self) -> int:
        """With those whose boxes are due to be compared again."""
        sql = f"""
            select count(*) from
                (select image {_OUTDATED} union select image from detections where stale)
        """
        return int(self._db.value(sql, Heads(self._db).version()))

    def count_fixed(self) -> int:
        return int(self._db.value("select count(*) from predictions where fixed"))

    def count_novel(self) -> int:
        """Unlabelled images that are unlike any labelled one."""
        sql = """
            select count(*) from predictions where novel and not fixed
            and not exists (select 1 from labels where image = predictions.image and current)
        """
        return int(self._db.value(sql))

    def accuracy(self, *, in_sample: bool = False) -> tuple[int, int]:
        """How many first predictions a ranger's later label confirmed, and how many it checked.

        With `in_sample`, only in the random sample.
        """
        right, checked = self._db.rows(
            f"""
            select count(*) filter (where labels.species = first_species), count(distinct image)
            from labels join predictions using (image) join images on images.id = image
            where current and not machine and {CHECKABLE} and drawn >= ?
            """,
            in_sample,
        )[0]
        return right, checked

    def accuracy_by_month(self, limit: int) -> list[tuple[str, int, int]]:
        """The same for the latest months of capture, the oldest first."""
        sql = f"""
            select substr(coalesce(captured_at, arrived_at), 1, 7),
                count(*) filter (where labels.species = first_species), count(distinct image)
            from labels join predictions using (image) join images on images.id = image
            where current and not machine and {CHECKABLE}
            group by 1 order by 1 desc limit ?
        """
        return self._db.rows(sql, limit)[::-1]
