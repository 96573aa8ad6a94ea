"""How a station is doing. What needs numpy is imported only where it is needed, to be quick."""

import os
from dataclasses import dataclass, field

from edge_agoe.accuracy.benefit import Benefit, Saving
from edge_agoe.accuracy.comparison import Comparison
from edge_agoe.accuracy.season import SeasonAccuracy, season_accuracy
from edge_agoe.accuracy.species_scores import SpeciesScore, species_scores
from edge_agoe.governor.limits import Governor
from edge_agoe.predict.prior import current_prior
from edge_agoe.records.names import as_text
from edge_agoe.station.link import is_linked
from edge_agoe.station.locks import daemon_error, daemon_pid
from edge_agoe.station.state import Station
from edge_agoe.station.storage import MIB, full_disk, over_budget
from edge_agoe.store import Store
from edge_agoe.store.models import Model


@dataclass(frozen=True)
class ServingModel:
    id: str
    onnx: str
    architecture: str
    round: int | None  # the last one that trained it; None for the starting weights
    origin: str | None  # the station that adapted it, if that was another


@dataclass(frozen=True)
class Accuracy:
    """The best guesses that stood before their labels, against those."""

    right: int
    checked: int


@dataclass(frozen=True)
class Sync:
    last_contact: str | None
    unsent_models: int
    release: int | None  # the latest that has come


@dataclass(frozen=True)
class UnassignedCard:
    name: str
    folder: str
    images: int
    first_image: str | None
    last_image: str | None
    suggestion: str | None  # the deployment whose scene it shows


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
    sample_accuracy: SeasonAccuracy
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
    detector: str | None
    waiting_for_boxes: int
    teacher: str | None
    people_detector: str | None
    image_text: str | None
    waiting_for_second_look: int
    benefit: Benefit | None
    saving: Saving | None
    shadow: Comparison | None  # how the candidate is doing at the gate
    by_species: dict[str, SpeciesScore]
    coarse_labels: dict[str, int]
    deployments: int
    unassigned: list[UnassignedCard]
    outdated: int  # the answers that are yet to be settled
    stored_mib: int = field(compare=False)
    budget_mib: int = field(compare=False)


def read_status(station: Station) -> Status:
    store, settings = station.store, station.settings
    counts, model = store.images.counts(), store.models.serving()
    decision, dropped = store.models.decisions()[-1], store.rounds.latest_failure()
    stored_mib = (store.used_bytes() + station.files.used_bytes()) // MIB
    teacher, people_detector = store.second_look.teacher(), store.second_look.people_detector()
    unchecked, unscorable = station.people.count_unchecked(), store.copies.count_unscorable()
    budget_mib = station.storage_budget() // MIB
    warnings = [
        full_disk(station.folder) or daemon_error(station.folder),
        store.known_damage(),
        store.rounds.trainer_failure.get(),
        dropped and f"The last round was dropped: {dropped}",
        decision.reason if decision.outcome == "fallback" else None,
        store.sync.release_refusal.get(),
        store.sync.failure.get(),
        store.alerts.failure.get(),
        store.detections.failure.get(),
        store.second_look.failure.get(),
        unchecked and f"{unchecked} images are hidden until they are checked for people.",
        unscorable
        and f"{unscorable} evicted images keep old predictions until their cards return.",
        *(store.models.lacking.get() or {}).values(),
        over_budget(stored_mib, budget_mib),
    ]
    daemon, detector = daemon_pid(station.folder), store.detections.detector()
    for folder in store.files.watched.get() or () if daemon else ():
        if not os.path.exists(folder):
            warnings.append(f"The watched folder {as_text(folder)} is not there.")
    governor = Governor(settings, station.folder)
    waits = store.rounds.reason_to_wait.get() if daemon else _reason_to_wait(store, governor)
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
        novel=store.predictions.count_novel(),
        accuracy=Accuracy(*store.predictions.accuracy()),
        sample_accuracy=season_accuracy(store.predictions.tallies()),
        rounds=store.rounds.count(),
        provider=store.models.provider.require(),
        model=ServingModel(
            id=model.id,
            onnx=str(station.files.models.folder / model.onnx),
            architecture=store.models.manifest.require().architecture,
            round=model.round,
            origin=model.origin,
        ),
        warnings=[str(warning) for warning in warnings if warning],
        fleet_species=_fleet_species(store, model),
        sync=_sync(store) if is_linked(station.folder) else None,
        learning_waits=waits,
        machine_labelled=store.labels.count_images(machine_only=True),
        waiting_alerts=len(store.alerts.waiting_images()),
        evicted=store.copies.count_evicted(),
        detector=detector.name if detector else None,
        waiting_for_boxes=store.detections.count_unseen(),
        teacher=teacher.name if teacher else None,
        people_detector=people_detector.name if people_detector else None,
        image_text=image_text.name if (image_text := store.zero_shot.file()) else None,
        waiting_for_second_look=store.second_look.count_due(),
        benefit=store.rounds.current_benefit(),
        saving=store.skipping.saving(),
        shadow=store.rounds.evidence().candidate,
        by_species=species_scores(store.predictions.outcomes()),
        coarse_labels=store.labels.coarse_counts(),
        deployments=sum(not each.is_unassigned for each in store.deployments.all().values()),
        unassigned=unassigned_cards(store),
        outdated=store.predictions.count_outdated(),
        stored_mib=stored_mib,
        budget_mib=budget_mib,
    )


def unassigned_cards(store: Store) -> list[UnassignedCard]:
    deployments, cards = store.deployments.all(), []
    for each in (each for each in deployments.values() if each.is_unassigned):
        has, like = store.deployments.contents(each), deployments.get(each.suggestion or 0)
        holds = has.images, has.first_image, has.last_image
        cards.append(UnassignedCard(each.name, each.found_in, *holds, like.name if like else None))
    return cards


def _reason_to_wait(store: Store, governor: Governor) -> str | None:
    if not (reason := governor.reason_to_wait()):
        return None
    if store.second_look.is_due(check_all=governor.settings.people == "hide"):
        return reason
    from edge_agoe.learn.schedule import learning_due

    return reason if learning_due(store, governor.settings) else None


def _fleet_species(store: Store, model: Model) -> list[str]:
    if not store.heads.fleet_head(model.id):
        return []
    from edge_agoe.predict.fleet_head import fleet_head

    return list(fleet.counts) if (fleet := fleet_head(store, model)) else []


def _sync(store: Store) -> Sync:
    release = store.sync.release.get() or None
    return Sync(store.sync.last_contact.get(), len(store.outbox.unsent_models()), release)
