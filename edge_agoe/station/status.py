"""How a station is doing. What needs numpy is imported only where it is needed, to be quick."""

from dataclasses import dataclass, field

from edge_agoe.station import alert_rules
from edge_agoe.station.governor import TRAINER_FAILURE, WAITS, obstacle
from edge_agoe.station.link import LAST_CONTACT, RELEASE, SYNC_FAILURE, UNUSABLE_RELEASE, is_linked
from edge_agoe.station.locks import daemon_pid, daemon_trouble
from edge_agoe.station.model.stored_prior import current_prior
from edge_agoe.station.sensors import Sensors
from edge_agoe.station.state import Station
from edge_agoe.station.store import Store
from edge_agoe.station.store.models import Model
from edge_agoe.station.upkeep.storage import MIB, full_disk, over_budget, stored_bytes


@dataclass(frozen=True)
class ServingModel:
    id: str
    onnx: str
    architecture: str
    round: int | None  # after which it was exported; None for the starting weights
    origin: str | None  # the station that adapted it, if that was another


@dataclass(frozen=True)
class Accuracy:
    """First predictions against the labels that came later."""

    right: int
    checked: int


@dataclass(frozen=True)
class Sync:
    last_contact: str | None
    unsent_models: int
    release: int | None  # the latest that has come


@dataclass(frozen=True)
class Status:
    """The fields are the keys of `status --json`."""

    state: str
    daemon: int | None
    images: int
    failed: int
    events: int
    labelled: int
    waiting_labels: int
    species: dict[str, int]
    prior: dict[str, float]
    novel: int
    accuracy: Accuracy
    sample_accuracy: Accuracy
    rounds: int
    provider: str
    model: ServingModel
    warnings: list[str]
    fleet_species: list[str]
    sync: Sync | None
    learning_waits: str | None
    machine_labelled: int
    waiting_alerts: int
    evicted: int
    stored_mib: int = field(compare=False)


def read_status(station: Station) -> Status:
    store = station.store
    counts, model = store.images.counts(), store.models.serving()
    decision, dropped = store.models.decisions()[-1], store.rounds.latest_failure()
    stored_mib = stored_bytes(station) // MIB
    warnings = [
        full_disk(station.folder) or daemon_trouble(station.folder),
        store.known_damage(),
        store.facts.get(TRAINER_FAILURE),
        dropped and f"The last round was dropped: {dropped}",
        decision.reason if decision.outcome == "fallback" else None,
        store.facts.get(UNUSABLE_RELEASE),
        store.facts.get(SYNC_FAILURE),
        store.facts.get(alert_rules.FAILURE),
        over_budget(stored_mib, station.settings.storage_mib),
    ]
    daemon = daemon_pid(station.folder)
    return Status(
        state=str(station.folder),
        daemon=daemon,
        images=counts.images,
        failed=counts.failed,
        events=counts.events,
        labelled=store.labels.count_images(),
        waiting_labels=store.waiting.count(),
        species=store.labels.species_counts(),
        prior=current_prior(store),
        novel=store.scores.count_novel(),
        accuracy=Accuracy(*store.scores.accuracy()),
        sample_accuracy=Accuracy(*store.scores.accuracy(drawn=True)),
        rounds=store.rounds.count(),
        provider=store.facts["provider"],
        model=ServingModel(
            id=model.id,
            onnx=str(station.model_files.folder / model.onnx),
            architecture=station.manifest.architecture,
            round=model.round,
            origin=model.origin,
        ),
        warnings=[str(warning) for warning in warnings if warning],
        fleet_species=_fleet_species(store, model),
        sync=_sync(store) if is_linked(station.folder) else None,
        learning_waits=store.facts.get(WAITS) if daemon else _why_a_daemon_would_wait(station),
        machine_labelled=store.labels.count_images(machine_only=True),
        waiting_alerts=store.alerts.count_waiting(),
        evicted=store.scores.count_retired(),
        stored_mib=stored_mib,
    )


def _why_a_daemon_would_wait(station: Station) -> str | None:
    if not (reason := obstacle(station, Sensors())):
        return None
    from edge_agoe.station.learning.schedule import learning_due

    return reason if learning_due(station) else None


def _fleet_species(store: Store, model: Model) -> list[str]:
    if not store.models.fleet_head(model.id):
        return []
    from edge_agoe.station.model.fleet_head import fleet_head

    return list(fleet.counts) if (fleet := fleet_head(store, model)) else []


def _sync(store: Store) -> Sync:
    release = int(store.facts.get(RELEASE) or 0) or None
    return Sync(store.facts.get(LAST_CONTACT), len(store.outbox.unsent_models()), release)
