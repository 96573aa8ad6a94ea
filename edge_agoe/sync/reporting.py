"""The station's numbered reports, and what it notes down from the replies."""

import time
from collections.abc import Collection

from edge_agoe.errors import Refusal
from edge_agoe.protocol import documents
from edge_agoe.protocol.documents import File, ModelManifest, Reply, Report, SharedImage
from edge_agoe.protocol.signing import Signed, Token
from edge_agoe.station.state import Station
from edge_agoe.store.database import now
from edge_agoe.sync.health import read_health
from edge_agoe.sync.outbox import local_files
from edge_agoe.sync.survey_update import Packed

_IMAGE_NAME = 200


class Reporter:
    def __init__(self, station: Station, token: Token) -> None:
        self._station, self._store = station, station.store
        self._server_key, self.signer = token.server_key, token.signer
        self.public_key = self.signer.public_key
        self._copies: dict[File, int] = {}
        self.survey = Packed()

    def enrol(self) -> None:
        """Under a new token, nothing is known to be on the server, and no release has come."""
        store = self._store
        if store.sync.public_key.get() != self.public_key:
            with store.transaction():
                store.outbox.mark_all_unsent()
                store.sync.start_over(self.public_key)

    def report(self, most_models: int, most_images: int) -> Report:
        """The serving model is always named, so that a server that has lost it asks again."""
        store = self._store
        health = read_health(self._station, self.survey.fault) if store.models.exist() else None
        entries = store.outbox.entries()
        serving = [each for each in entries if health and each.model == health.serving]
        unsent = [each for each in entries if not each.sent and each not in serving]
        changed = self._changed_images(most_images)
        shared = self._may_share(changed.values())
        withdrawn = (store.copies.of(image) for image in changed.values() if image not in shared)
        number = store.sync.report_number.add(1)
        return Report(
            station=self.public_key,
            version=documents.REPORT_VERSION,
            number=number,
            release=store.sync.release.get(),
            health=health,
            models=[
                ModelManifest.model_validate_json(entry.manifest)
                for entry in (serving + unsent)[:most_models]
            ],
            images=list(map(self._shared, shared)),
            withdrawn=[File.of(copy).sha256 for copy in withdrawn],
            written_at=int(time.time()),
            images_through=max(changed, default=0),
            identity=store.metadata.station_id.get(),
            survey=self.survey.update,
            unfinished=self.survey.unfinished,
        )

    def has_more(self) -> bool:
        return bool(self._store.outbox.unsent_models() or self._changed_images(1))

    def contents(self, report: Report, wanted: Collection[File]) -> dict[File, bytes]:
        """A model whose file is lost leaves the outbox, or it would hold up all the others."""
        survey = {file: self.survey.data for file in wanted if file == self.survey.file}
        found = survey | local_files(self._station, set(wanted) - {*self._copies, *survey})
        for file in self._copies.keys() & set(wanted):
            found[file] = self._store.copies.of(self._copies[file])
        missing = set(wanted) - found.keys()
        if lost := [model.id for model in report.models if missing.intersection(model.files())]:
            with self._store.transaction():
                for model in lost:
                    self._store.outbox.remove(model)
            raise Refusal(f"The files of model {lost[0]} are damaged or gone, so it is not sent.")
        return found

    def open(self, signed: Signed) -> Reply:
        reply = signed.open(Reply, self._server_key)
        if reply.station != self.public_key:
            raise Refusal(f"The reply is for another station, {reply.name!r}.")
        if reply.identity not in (None, self._store.metadata.station_id.get()):
            raise Refusal(documents.in_use_elsewhere(reply.name))
        return reply

    def note(self, reply: Reply) -> None:
        """A station restored from a backup learns here how far its numbers had got."""
        store = self._store
        with store.transaction():
            store.sync.report_number.set(max(store.sync.report_number.get(), reply.received))
            store.sync.last_contact.set(now())
            store.survey_outbox.acknowledged.set(reply.survey)
        self.delivered(reply.safe, reply.images_through)

    def delivered(self, keys: Collection[str], images_through: int) -> None:
        with self._store.transaction():
            self._store.outbox.mark_sent(keys)
            through = self._store.sync.images_through
            through.set(max(through.get(), images_through))

    def _changed_images(self, most: int) -> dict[int, int]:
        if self._station.settings.sync_images != "labelled":
            return {}
        return self._store.labels.changed_after(self._store.sync.images_through.get(), most)

    def _may_share(self, images: Collection[int]) -> list[int]:
        """Those that still have a ranger's label, and show no person."""
        labelled = [image for image in images if self._store.labels.ranger_change(image)]
        clear = self._station.people.shareable(labelled) if labelled else set()
        return [image for image in labelled if image in clear]

    def _shared(self, image: int) -> SharedImage:
        copy, record = File.of(self._store.copies.of(image)), self._store.records.get(image)
        self._copies[copy] = image
        return SharedImage(
            small_copy=copy,
            name=record.file[-_IMAGE_NAME:],
            captured_at=record.captured_at,
            species=sorted(self._store.labels.of(image)),
        )
