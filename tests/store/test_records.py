from itertools import product

from edge_agoe.predict.settle import settle_all
from edge_agoe.store import queue, records
from edge_agoe.store.selection import Selection


def test_the_indexes_find_the_events_that_a_walk_through_all_would(site, monkeypatch):
    site.teach(1, 6)
    site.put_scenes(7, 20)
    site.ingest()
    settle_all(site.station)
    monkeypatch.setattr(records, "WALKED_FRAMES", 9)
    choices = [(), ["red bird"]], [None, 0.9], [None, 0.99], [None, True, False], [None, 44]
    sizes = set()
    for species, least, most, checked, before in product(*choices):
        chosen = Selection(species, min_confidence=least, max_confidence=most, by_ranger=checked)
        events = {s.event for s in site.store.records.select(chosen) if s.image <= (before or 99)}
        assert list(site.store.records.latest_events(chosen, before, 5)) == sorted(events)[:-6:-1]
        sizes.add(len(events))
    assert len(sizes) > 5


def test_the_queue_ranks_the_newest_events_and_the_most_doubtful_however_old(site, monkeypatch):
    site.teach(1, 6)
    site.put_scenes(7, 20)
    site.ingest()
    monkeypatch.setattr(queue, "NEWEST_FRAMES", 4)
    monkeypatch.setattr(queue, "UNCERTAIN_FRAMES", 1)
    unlabelled = (each for each in site.records() if not each.label and each.event != 19)
    doubtful = min(unlabelled, key=lambda each: each.confidence).event
    assert set(site.store.queue.least_certain([19], 16)) == {20, doubtful}
