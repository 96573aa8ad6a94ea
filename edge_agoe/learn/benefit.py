"""Measuring what learning has bought, beside the starting model with the same labels."""

from dataclasses import astuple

from edge_agoe.accuracy.benefit import Benefit
from edge_agoe.models.heads.head import Head, classes
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.online.paired import mean_gain
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import fit_teacher_head, labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.station.state import Station
from edge_agoe.store import Store

LEAST_EVENTS = 5
_GROWTH = 0.1  # of the labels, after which it is measured again


def _is_outdated(store: Store) -> bool:
    last, teacher = store.rounds.benefit.get(), store.second_look.teacher_model()
    models = store.models.serving().id, teacher and teacher.id
    if not last or (last.model, last.teacher) != models:
        return True
    return abs(store.labels.count_images() - last.labelled) > _GROWTH * last.labelled


def update_benefit(station: Station) -> None:
    if _is_outdated(station.store):
        station.store.rounds.benefit.set(_measure(station))


def _measure(station: Station) -> Benefit | None:
    """Only rangers' labels are judged by, and the fleet's head is left out of all three models."""
    store, embeddings = station.store, EmbeddingCache(station.store, station.load_encoder)
    frozen, serving = store.models.frozen(), store.models.serving()
    memory = replay_memory(store, station.settings.memory_size)
    teacher = store.second_look.teacher_model()
    trained = store.rounds.trained_events(serving)
    judged = [each for each in memory if not each.machine and each.event not in trained]
    if len({each.event for each in judged}) < LEAST_EVENTS or len(classes(memory)[0]) < 2:
        return None
    said = {}
    for model in dict.fromkeys([frozen, serving]):
        labelled = labelled_set(store, embeddings, model, memory)
        head = Head(labelled, store.labels.species_counts())
        assert head.held_out, "The memory has labels"
        said[model] = head.held_out
    teacher_head = fit_teacher_head(store, embeddings, teacher, labelled, head)
    second = teacher_head.held_out if teacher_head else None
    labels = {each.label for each in judged}
    if second:
        labels &= {each.label for each in second.examples}
    start = said[frozen].of_labels(labels)
    if not start.examples:
        return None

    def gain(held_out: HeldOut) -> list[float]:
        gains = start.errors() - held_out.of_labels(labels).errors()
        return list(astuple(mean_gain(gains, start.events)))

    return Benefit(
        frames=len(start.examples),
        events=len(set(start.events)),
        starting_accuracy=float(1 - start.errors().mean()),
        adapted_gain=gain(said[serving]) if serving != frozen else None,
        second_look_gain=gain(second) if second else None,
        model=serving.id,
        teacher=teacher.id if teacher and second else None,
        labelled=store.labels.count_images(),
    )
