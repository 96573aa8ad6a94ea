"""The station's numbered reports, and what it notes down from the replies."""

import shutil
from collections.abc import Collection

from edge_agoe import __version__
from edge_agoe.errors import Refusal
from edge_agoe.formats.names import as_text
from edge_agoe.protocol.documents import (
    MAX_MONTHS,
    MAX_TEXT,
    File,
    Health,
    ModelManifest,
    Reply,
    Report,
    SharedImage,
    Tally,
)
from edge_agoe.protocol.signing import Signed, Token
from edge_agoe.station.state import Station
from edge_agoe.status import read_status
from edge_agoe.store.database import now
from edge_agoe.sync.outbox import local_files

_IMAGE_NAME = 200


class Reporter:
    def __init__(self, station: Station, token: Token) -> None:
        self._station, self._store = station, station.store
        self._server_key, self._signer = token.server_key, token.signer
        self.public_key = self._signer.public_key
        self._copies: dict[File, int] = {}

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
        health = self._health() if store.models.exist() else None
        entries = store.outbox.entries()
        serving = [each for each in entries if health and each.model == health.serving]
        unsent = [each for each in entries if not each.sent and each not in serving]
        images = self._images_to_share(most_images)
        with store.transaction():
            number = store.sync.report_number.add(1)
        return Report(
            station=self.public_key,
            number=number,
            release=store.sync.release.get(),
            health=health,
            models=[
                ModelManifest.model_validate_json(entry.manifest)
                for entry in (serving + unsent)[:most_models]
            ],
            images=[self._shared(image) for image in images.values()],
            images_through=max(images, default=0),
        )

    def has_more(self) -> bool:
        return bool(self._store.outbox.unsent_models() or self._images_to_share(1))

    def contents(self, report: Report, wanted: Collection[File]) -> dict[File, bytes]:
        """A model whose file is lost leaves the outbox, or it would hold up all the others."""
        models = self._station.files.models
        found = local_files(self._store, models, set(wanted) - self._copies.keys())
        for file in self._copies.keys() & set(wanted):
            found[file] = self._store.copies.of(self._copies[file])
        missing = set(wanted) - found.keys()
        if lost := [model.id for model in report.models if missing.intersection(model.files())]:
            with self._store.transaction():
                for model in lost:
                    self._store.outbox.remove(model)
            raise Refusal(f"The files of model {lost[0]} are damaged or gone, so it is not sent.")
        return found

    def sign(self, report: Report) -> Signed:
        return self._signer.sign(report)

    def open(self, signed: Signed) -> Reply:
        reply = signed.open(Reply, self._server_key)
        if reply.station != self.public_key:
            raise Refusal(f"The reply is for another station, {reply.name!r}.")
        return reply

    def note(self, reply: Reply) -> None:
        """A station restored from a backup learns here how far its numbers had got."""
        store = self._store
        with store.transaction():
            store.sync.report_number.set(max(store.sync.report_number.get(), reply.received))
            store.sync.last_contact.set(now())
        self.delivered(reply.safe, reply.images_through)

    def delivered(self, keys: Collection[str], images_through: int) -> None:
        with self._store.transaction():
            self._store.outbox.mark_sent(keys)
            through = self._store.sync.images_through
            through.set(max(through.get(), images_through))

    def _images_to_share(self, most: int) -> dict[int, int]:
        if self._station.settings.sync_images != "labelled":
            return {}
        after = self._store.sync.images_through.get()
        return self._store.labels.given_after(after, most, self._station.people.hidden_species())

    def _shared(self, image: int) -> SharedImage:
        copy, record = File.of(self._store.copies.of(image)), self._store.records.get(image)
        self._copies[copy] = image
        return SharedImage(
            small_copy=copy,
            name=record.file[-_IMAGE_NAME:],
            captured_at=record.captured_at,
            species=sorted(self._store.labels.of(image)),
        )

    def _health(self) -> Health:
        status, disk = read_status(self._station), shutil.disk_usage(self._station.folder)
        months = self._store.predictions.accuracy_by_month(MAX_MONTHS)
        # That the last sync failed is no longer true of a report that arrives.
        warnings = [each for each in status.warnings if each != self._store.sync.failure.get()]
        sample = status.sample_accuracy
        return Health(
            version=__version__,
            provider=status.provider,
            serving=status.model.id,
            images=status.images,
            failed=status.failed,
            labelled=status.labelled,
            rounds=status.rounds,
            accuracy=Tally(**vars(status.accuracy)),
            sample_accuracy=Tally(right=sample.right, checked=sample.checked),
            monthly_accuracy={month: Tally(right=r, checked=n) for month, r, n in months},
            disk_free=disk.free,
            disk_total=disk.total,
            warnings=[as_text(warning)[:MAX_TEXT] for warning in warnings],
        )
