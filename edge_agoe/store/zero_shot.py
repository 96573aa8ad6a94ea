"""Naming species with no label: the image-text model, the names' vectors, and its sample."""

from collections.abc import Mapping

from edge_agoe.records.kinds import ANIMAL
from edge_agoe.store.database import Table, quoted
from edge_agoe.store.facts import Counter, Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.models import Model, ModelFile, Models


class ZeroShot(Table):
    _file = record_fact("image_text_model", ModelFile)
    _sample = Fact("zero_shot_sample", str)  # a digest of what the heads last read from it
    declined = Counter("image_text_model_declined")
    is_stale = Counter("zero_shot_stale")  # the sample may have frames that it has yet to see

    def file(self) -> ModelFile | None:
        return self._file.get()

    def model(self) -> Model | None:
        """Its embeddings are stored as a backbone's are."""
        return Models(self._db).with_file(file.onnx) if (file := self.file()) else None

    def set_file(self, file: ModelFile | None) -> None:
        if file != self.file():
            if file:
                Models(self._db).add(file.onnx, file.onnx, None)
            self._file.set(file)
            self._sample.set(None)
            self.is_stale.set(int(bool(file)))
            Heads(self._db).advance()

    def want(self, name: str) -> None:
        self._db.write("insert or ignore into name_vectors values (?, null)", name)

    def forget(self, name: str) -> None:
        self._db.write("delete from name_vectors where name = ?", name)
        Heads(self._db).advance()

    def count_wanted(self) -> int:
        return int(self._db.value("select count(*) from name_vectors"))

    def missing(self) -> list[str]:
        return self._db.column("select name from name_vectors where vector is null order by name")

    def vectors(self) -> dict[str, bytes]:
        """By the name as it was listed."""
        sql = "select name, vector from name_vectors where vector is not null order by name"
        return dict(self._db.rows(sql))

    def put_vectors(self, vectors: Mapping[str, bytes]) -> None:
        for name, vector in vectors.items():
            self._db.write("insert or replace into name_vectors values (?, ?)", name, vector)
        if vectors:
            Heads(self._db).advance()

    def events_with_animals(self, score: float, reach: int) -> list[int]:
        """Once for each frame whose best box is an animal's over that score, in order of hash."""
        sql = f"""
            select event from (
                select id, event, sha256 from images where sha256 is not null
                order by sha256 limit ?
            ) cross join detections on image = id
            where json_extract(kept, '$[0][0][4]') > ?
                and json_extract(kept, '$[0][1]') = {quoted(ANIMAL)}
            order by sha256
        """
        return self._db.column(sql, reach, score)

    def note_sample(self, digest: str) -> None:
        """Once the model has seen all of it."""
        if digest != self._sample.get():
            self._sample.set(digest)
            Heads(self._db).advance()
        self.is_stale.set(0)
