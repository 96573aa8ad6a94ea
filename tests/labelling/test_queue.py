import pytest

from edge_agoe.labelling import queue as label_queue
from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.status import read_status
from tests.site import picture


def answer(site, rows, count):
    """Give the true labels for so many queries. Returns each one's reason, event and species."""
    queue, truth, asked = LabelQueue(site.store, Settler(site.station)), dict(rows), []
    while len(asked) < count and (query := queue.next()):
        species = truth[site.store.records.get(query.images[0]).file]
        label_images(site.store, {image: {species} for image in query.images}, "a test")
        asked.append((query.reason, query.event, species))
    return asked


def test_novel_events_come_first_and_one_of_each_kind(site):
    site.teach(1, 8)
    rows = site.put_scenes(9, 12)
    for number, tint in enumerate(["white"] * 12 + ["black"] * 12):
        site.put(f"x{number}.jpg", picture(-number, 10**6 + 1000 * (number // 4), tint=tint))
        rows.append((f"x{number}.jpg", tint))
    site.ingest()
    asked = answer(site, rows, 2)
    assert asked[0][0] == "novel"
    assert {species for _, _, species in asked} == {"white", "black"}


def test_of_two_events_alike_the_recent_one_comes_first(site, monkeypatch):
    monkeypatch.setattr(label_queue, "RANDOM_EVERY", 100)
    site.teach(1, 8)
    for name, seconds, scenes in [("old", 10**6, (9, 9)), ("new", 10**7, (10, 10))]:
        site.put(f"{name}.jpg", picture(-1, seconds, tint="white"))
        site.ingest()
        site.teach(*scenes)
    queue = LabelQueue(site.store, Settler(site.station))
    assert [site.store.records.get(query.images[0]).file for query in iter(queue.next, None)] == [
        "new.jpg",
        "old.jpg",
    ]


def test_every_event_is_asked_once_and_about_a_tenth_at_random(site):
    rows = site.put_scenes(1, 40)
    site.ingest()
    reasons, events, _ = zip(*answer(site, rows, 100), strict=True)
    assert sorted(events) == list(range(1, 41))
    assert reasons[:2] == ("typical", "typical"), "nothing can be ranked before two species"
    assert 2 <= reasons[5:].count("random") <= 4


def test_a_skipped_event_waits_for_the_next_queue(site):
    site.teach(1, 6)
    site.put_scenes(7, 9)
    site.put("broken.jpg", b"no image")
    site.ingest()
    for _ in range(2):
        queue = LabelQueue(site.store, Settler(site.station))
        assert sorted(query.event for query in iter(queue.next, None)) == [7, 8, 9]


def test_the_random_sample_is_unbiased_where_the_labelled_events_are_not(site, monkeypatch):
    site.teach(1, 12)
    rows = site.put_scenes(13, 40)
    site.ingest()
    settle_all(site.station)
    # Only the species that the station could not have known, as a doubt-seeking ranger would.
    site.label_rows([row for row in rows if row[1] == "yellow bird"])
    assert site.store.predictions.accuracy() == (0, 28)
    assert read_status(site.station).sample_accuracy.share is None
    monkeypatch.setattr(label_queue, "RANDOM_EVERY", 0)
    monkeypatch.setattr(label_queue, "RANDOM_PATIENCE", 0)
    answer(site, rows, 9)
    status, firsts = read_status(site.station), site.records()[-len(rows) :]
    overall = sum(r.first_prediction == s for r, (_, s) in zip(firsts, rows, strict=True)) / 112
    assert status.sample_accuracy.right / status.sample_accuracy.checked == pytest.approx(
        overall, abs=0.1
    )
    assert status.accuracy.right / status.accuracy.checked < overall - 0.15
