from itertools import count

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_agoe.records.deployment import Card, Deployment, from_moment
from edge_agoe.store import Store
from edge_agoe.store.images import Place
from edge_agoe.vision.decode import Frame
from edge_agoe.vision.exif import Capture

NUMBERS = count()


def add(store, moments):
    """To a new deployment."""
    with store.transaction():
        camera = store.cards.put(Card(0, "", "", "")).id, store.deployments.put(Deployment()).id
        frames = [
            (
                Frame(b"", 4, 3, Capture(from_moment(m))),
                Place("", f"{next(NUMBERS):09}", *camera, m),
            )
            for m in moments
        ]
        return [store.images.add(str(next(NUMBERS)), [frame], place)[0] for frame, place in frames]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(1, 5))
def test_a_frames_neighbours_are_by_time_and_then_by_name(site, moments, limit):
    events = site.store.events
    moment = dict(zip(add(site.store, moments), moments, strict=True))
    order = sorted(moment, key=lambda image: (moment[image], image))
    for place, image in enumerate(order):
        earlier, later = order[:place][::-1][:limit], order[place + 1 :][:limit]
        nearest = sorted(
            earlier + later,
            key=lambda o: (
                abs(moment[o] - moment[image]),
                abs(order.index(o) - place),
                order.index(o),
            ),
        )
        assert (events.before(image, limit), events.burst(image, limit)) == (earlier, nearest)


def test_other_events_are_each_met_once_at_their_gaps(site):
    ids = add(site.store, [0, 1, 100, 101, 3000, 3600, 3601, 3602, 7200, 9000])
    found = site.store.events.around(
        site.store.events.span(site.store.images.event_of(ids[5])), [0, 0, 3600]
    )
    assert found == {ids[4]: 3000, ids[3]: 101, ids[0]: 0, ids[8]: 7200, ids[9]: 9000}


def test_the_work_for_a_frame_does_not_grow_with_the_frames_that_share_its_time(tmp_path):
    def steps_with(frames):
        store, steps = Store(tmp_path / f"{frames}.db"), count()
        image = add(store, [0] * frames)[frames // 2]
        with store.transaction():
            for each in range(1, frames + 1):
                store.detections.put(each, "detector", [])
        store.images._db._db.set_progress_handler(lambda: next(steps) < 0, 10)
        add(store, [0])
        store.events.before(image, 4)
        store.events.burst(image, 40)
        store.events.burst(frames, 40)
        store.events.around(store.events.span(1), [0, 0, 3600])
        store.cards.deployment_at(1, 0)
        store.cards.span(1)
        return next(steps)

    assert steps_with(3000) < 1.2 * steps_with(600)
