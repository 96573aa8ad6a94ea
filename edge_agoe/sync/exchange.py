"""One sync, over the link or with a stick: push, pull, and report what came of the pull."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.locks import exclusive
from edge_agoe.protocol.documents import MAX_IMAGES, MAX_MODELS, File, Offer
from edge_agoe.protocol.signing import Token
from edge_agoe.protocol.stick import Stick
from edge_agoe.records.names import as_text
from edge_agoe.station.files import LINK
from edge_agoe.station.link import Link, read_link, write_link
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.sync import pull
from edge_agoe.sync.client import Client, LinkDown
from edge_agoe.sync.outbox import fill_outbox
from edge_agoe.sync.reporting import Reporter
from edge_agoe.sync.survey_update import note_delivery, pack_survey

# A report cannot be resumed, so on a link it stays about the size of the smallest piece.
_MODELS_ON_A_LINK = 3
_IMAGES_ON_A_LINK = 25


@dataclass(frozen=True)
class Choices:
    """What the user gave this time. The rest is remembered."""

    server: str | None = None
    token: str | None = field(default=None, repr=False)
    authority: Path | None = None
    allow_http: bool = False
    stick: Path | None = None
    in_background: bool = False


@dataclass
class Summary:
    """The fields are the keys of `sync --json`. The bytes are those of files."""

    name: str | None = None
    sent_bytes: int = 0
    received_bytes: int = 0
    unsent_models: int = 0
    release: str | None = None
    survey_bytes: int = 0  # of those sent


def sync(station: Station, choices: Choices) -> Summary:
    with _sync_lock(station.folder):
        link = _chosen(read_link(station.folder), choices)
        exchange = _Exchange(station, link, choices.in_background)
        if choices.stick:
            exchange.with_stick(Stick(choices.stick))
        elif link.server:
            with closing(Client(link)) as client:
                exchange.over_link(client)
        else:
            exchange.offline()
        if (choices.stick or link.server) and not station.store.models.exist():
            raise Refusal(
                f"No station in {station.folder}, and no release to start one from. "
                "Run `edge-agoe init`."
            )
        station.store.sync.failure.set(None)
    return replace(exchange.summary, unsent_models=len(station.store.outbox.unsent_models()))


def forget(store: Store, state: Path) -> None:
    with _sync_lock(state), store.transaction():
        (state / LINK).unlink(missing_ok=True)
        store.sync.failure.set(None)


def _sync_lock(state: Path) -> AbstractContextManager[None]:
    return exclusive(state / "sync.lock", "Waiting for the sync that is running.")


def _chosen(known: Link | None, choices: Choices) -> Link:
    if not (token := choices.token or (known and known.token)):
        raise Refusal(
            "This station has no server yet. Give --token, as `edge-agoe server add-station` "
            "printed it, with --server URL or --usb DIR."
        )
    link = replace(known or Link(token), token=Token.parse(token).text)
    if choices.server and choices.server != link.server:
        link = Link(link.token, choices.server)  # what was allowed for another does not carry over
    if choices.authority:
        link = replace(link, authority=choices.authority.read_text("ascii", "ignore"))
    if choices.token and not (link.server or choices.stick):
        raise Refusal("A token needs --server URL, or --usb DIR where there is no link.")
    return replace(link, allow_http=link.allow_http or choices.allow_http)


class _Exchange:
    def __init__(self, station: Station, link: Link, in_background: bool) -> None:
        self._station, self._link, self._in_background = station, link, in_background
        self._reporter = Reporter(station, Token.parse(link.token))
        self.summary = Summary()

    def offline(self) -> None:
        """What needs no server: packing models, and judging a release that waited for labels."""
        with self._recording_failure():
            self._judge_waiting()
            fill_outbox(self._station)

    def over_link(self, client: Client) -> None:
        """A new server or token is remembered once it has answered, or if there is no other."""
        known = read_link(self._station.folder)
        if known == self._link:
            self.offline()
        with self._recording_failure():
            try:
                greeting = self._reporter.open(client.greet())
            except LinkDown:
                if not known:
                    self._remember()
                raise
            self._remember()
            self._reporter.note(greeting)
            takes_events = greeting.survey is not None
            if offer := self._push(client, takes_events):
                self._pull(offer, client.download)
                self._push(client, takes_events)

    def with_stick(self, stick: Stick) -> None:
        """The report is written even if the reply is refused: the next visit may be months off."""
        reporter = self._reporter
        signed = stick.read("replies", reporter.public_key)
        try:
            reply = signed and reporter.open(signed)
        except Refusal:
            if read_link(self._station.folder) == self._link:
                self._write(stick)
            raise
        self._remember()
        try:
            if reply:
                self.summary.name = reply.name
                reporter.note(reply)
            if reply and reply.offer:
                self._pull(reply.offer, lambda file, held: [stick.get(file)[held:]])
            else:
                self._judge_waiting()
        finally:
            self._write(stick)

    def _push(self, client: Client, takes_events: bool) -> Offer | None:
        reporter = self._reporter
        self._pack(takes_events)
        while True:
            report = reporter.report(_MODELS_ON_A_LINK, _IMAGES_ON_A_LINK)
            reply = reporter.open(client.report(reporter.signer.sign(report)))
            if reply.received != report.number:
                raise Refusal("The reply is to another report. Does another device use this token?")
            wanted = [file for file in report.files() if file.sha256 in reply.wanted]
            contents = reporter.contents(report, wanted)
            for file in wanted:
                client.upload(file, contents[file], reply.wanted[file.sha256])
                self._count(file, file.size - reply.wanted[file.sha256])
            reporter.delivered([model.key for model in report.models], report.images_through)
            self.summary.name = reply.name
            if not reporter.has_more():
                note_delivery(self._station, reporter.survey)
                return reply.offer

    def _write(self, stick: Stick) -> None:
        """The files go first, so that a stick pulled out early holds no report without them."""
        self._pack(takes_events=True)
        report = self._reporter.report(MAX_MODELS, MAX_IMAGES)
        lacking = [file for file in report.files() if not stick.has(file)]
        for file, data in self._reporter.contents(report, lacking).items():
            stick.put(file, data)
            self._count(file, file.size)
        stick.write("reports", self._reporter.public_key, self._reporter.signer.sign(report))

    def _count(self, file: File, sent: int) -> None:
        self.summary.sent_bytes += sent
        if file == self._reporter.survey.file:
            self.summary.survey_bytes += sent

    def _pack(self, takes_events: bool) -> None:
        if takes_events:
            self._reporter.survey = pack_survey(self._station, in_background=self._in_background)
        fill_outbox(self._station)

    def _pull(self, offer: Offer, source: pull.Source) -> None:
        fill_outbox(self._station)  # so that files which the station has are not fetched
        self.summary.received_bytes += pull.fetch(self._station, offer, source)
        self._judge_waiting()

    def _judge_waiting(self) -> None:
        if outcome := pull.judge_waiting(self._station):
            self.summary.release = outcome

    def _remember(self) -> None:
        if read_link(self._station.folder) != self._link:
            write_link(self._station.folder, self._link)
        self._reporter.enrol()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        """`status` shows why the remembered link failed. A mistyped one leaves no trace."""
        try:
            yield
        except Refusal as refusal:
            store = self._station.store
            unreported = str(refusal) != store.sync.release_refusal.get()
            if unreported and read_link(self._station.folder) == self._link:
                store.sync.failure.set(as_text(f"The last sync failed. {refusal}"))
            raise
