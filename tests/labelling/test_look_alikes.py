from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler
from tests.detectors import LEFT, RIGHT, see
from tests.teachers import teacher_file


def test_a_cold_start_asks_about_one_of_each_kind_first(site):
    rows = site.put_scenes(1, 40)
    site.ingest()
    queue, asked = LabelQueue(site.store, Settler(site.station)), []
    for _ in range(5):
        query = queue.next()
        asked.append(rows[query.images[0] - 1][1])
        label_images(site.store, dict.fromkeys(query.images, frozenset(asked[-1:])), "a test")
    assert len(set(asked)) == 4


def test_a_group_holds_the_boxed_frames_of_one_kind_and_no_labelled_event(detecting):
    colours = {}
    for number, colour in enumerate(["red", "yellow"] * 8):
        thing = colour, (LEFT, RIGHT)[number // 2 % 2]
        animal, _ = see(detecting, (3600 * number, thing), (3600 * number + 1,))
        colours[animal.image] = colour
    detecting.use_teacher(teacher_file())
    detecting.look()
    group = LabelQueue(detecting.store, Settler(detecting.station)).next_group()
    images = [image for row in group.values() for image in row]
    assert len(images) == len(group) >= 3
    assert len({colours[image] for image in images}) == 1
    label_images(detecting.store, dict.fromkeys(images, frozenset(["deer"])), "a test")
    following = LabelQueue(detecting.store, Settler(detecting.station)).next_group()
    assert following
    assert not following.keys() & group.keys()
