from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agoe.accuracy.season import EventTally, season_accuracy, week_of, week_start
from edge_agoe.labelling.changes import label_images, rename_species
from edge_agoe.records.prediction import Prediction
from edge_agoe.store import Store
from tests.store.test_images import add

STORES = count()
# What the station first said of a frame, and what a ranger did.
FRAMES = st.sampled_from([("fox", "fox"), ("fox", "elk"), ("fox", None), ("animal", None)])
# Each has its week, its seconds into that, its frames, and whether it was drawn.
EVENTS = st.tuples(
    st.integers(0, 3),
    st.sampled_from([-1, 0, 5000]),
    st.one_of(st.just([("fox", "fox")]), st.lists(FRAMES, min_size=1, max_size=3)),
    st.booleans(),
)


def season(folder, events):
    store = Store(folder / f"{next(STORES)}.db")
    with store.transaction():
        store.predictions._db.write(
            "insert into models (id, onnx, weights, created_at) values ('m', 0, 0, 0)"
        )
    for week, second, frames, drawn in events:
        images = add(store, [week_start(week) + second + n for n in range(len(frames))])
        with store.transaction():
            for image, (said, _) in zip(images, frames, strict=True):
                store.predictions.put(image, Prediction(said, 0.9), "m", 1)
                store.predictions._db.write(
                    "update images set drawn = ? where id = ?", drawn, image
                )
        labels = zip(images, frames, strict=True)
        label_images(store, {i: frozenset([truth]) for i, (_, truth) in labels if truth}, "test")
    return store


@settings(max_examples=40)
@given(st.lists(EVENTS, max_size=20))
def test_the_seasons_accuracy_is_as_if_each_event_had_a_tally(tmp_path_factory, events):
    each = []
    for week, second, frames, drawn in events:
        if seconds := [second + n for n, (said, _) in enumerate(frames) if said == "fox"]:
            checked = sum(truth is not None for _, truth in frames)
            counts = len(seconds), checked, frames.count(("fox", "fox"))
            each.append(EventTally(week_of(week_start(week) + seconds[0]), *counts, drawn))
    store = season(tmp_path_factory.mktemp("season"), events)
    assert season_accuracy(store.predictions.tallies()) == season_accuracy(each)
    store.close()


def test_unlabelled_events_in_a_row_share_a_tally(tmp_path):
    unlabelled = [(1, 0, [("fox", None)] * 2, False)] * 30
    store = season(tmp_path, [(0, 0, [("fox", "fox")], True), *unlabelled])
    assert store.predictions.tallies() == [(0, 1, 1, 1, True, 1), (None, 60, 0, 0, False, 30)]
    rename_species(store, "fox", "animal")
    assert store.predictions.tallies() == []
    store.close()
