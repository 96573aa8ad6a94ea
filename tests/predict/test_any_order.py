"""An answer depends on the images and the labels, and not on what the station went through."""

import random
from collections import defaultdict

import pytest

from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import label_images, rename_species, undo
from edge_agoe.maintenance.evictor import Evictor
from edge_agoe.predict.second_look import finish_second_look
from edge_agoe.predict.settle import Settler
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, scene
from tests.site import table
from tests.teachers import one_class_detector, teacher_file

DAY = 86400
ROCK = "red", LEFT, "the same in every frame"
COLUMNS = "prediction", "novel", "label", "detections", "other_predictions", "model"


def frames(chance, *, rock):
    """Bursts with shots in one second. A rock lies in the first days, and a person may pass."""
    files = {}
    for event in range(14):
        colour = chance.choice(["red", "yellow", "green", None, PERSON])
        for shot in range(chance.randint(1, 3)):
            things = [(colour, RIGHT, event, shot)] * bool(colour) + [ROCK] * (rock and event < 7)
            data = scene(event * DAY // 2 + shot // 2, *things) + bytes([shot])
            files[f"{event:02}-{shot}.jpg"] = data, f"{colour} deer" if colour else "empty"
    return files


class History:
    """One long-lived settler, as a daemon has, until a restart."""

    def __init__(self, site, files, chance):
        self.site, self.files, self.chance = site, files, chance
        self.waiting, self.images, self.changes = chance.sample(sorted(files), len(files)), {}, []
        self.settler = Settler(site.station)

    def some(self, most):
        names = sorted(self.images)
        return self.chance.sample(names, min(len(names), self.chance.randint(1, most)))

    def arrive(self):
        names, self.waiting = self.waiting[:4], self.waiting[4:]
        paths = [self.site.put(name, self.files[name][0]) for name in names]
        ingester = Ingester(self.site.station, self.settler)
        ingester.ingest_dataset(self.site.inbox, paths, one_camera=True)
        self.images |= {path.name: self.site.store.files.at(path).image for path in paths}

    def label(self):
        said = {
            name: self.chance.choice([self.files[name][1]] * 5 + ["fox"]) for name in self.some(5)
        }
        labels = {self.images[name]: frozenset([species]) for name, species in said.items()}
        self.changes += filter(None, [label_images(self.site.store, labels, "test").change])

    def undo(self):
        if self.changes:
            undo(self.site.store, self.changes.pop(self.chance.randrange(len(self.changes))))

    def rename(self):
        if known := sorted(self.site.store.labels.species_counts().keys() - {"empty"}):
            old, new = self.chance.choice(known), self.chance.choice(["fox", "aardvark", "zebra"])
            self.changes += filter(None, [rename_species(self.site.store, old, new).change])

    def look(self):
        finish_second_look(self.site.station)

    def settle(self):
        self.settler.settle([self.images[name] for name in self.some(6)])

    def step(self):
        self.settler.step()

    def evict(self):
        Evictor(self.site.station, self.settler).drop_copies([self.images[n] for n in self.some(6)])

    def restart(self):
        self.site.close()
        self.site.open()
        self.settler = Settler(self.site.station)


def answers(site):
    """Events have other numbers in each station, so each is given by its files."""
    rows, events = table(site.exported("csv")), defaultdict(set)
    for row in rows:
        events[row["event"]].add(row["file"])
    said = {r["file"]: [events[r["event"]], *(r[column] for column in COLUMNS)] for r in rows}
    return said, {row["file"]: float(row["confidence"] or 0) for row in rows}


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))]
)
def test_the_export_equals_a_new_stations_after_any_history(make_site, seed):
    """The teacher cannot see an evicted image's new best box, so scenery then needs the card."""
    chance, (has_rock, has_teacher) = (
        random.Random(seed),
        [(1, 0), (0, 1), (1, 1), (0, 0)][seed % 4],
    )
    files, old, new = frames(chance, rock=has_rock), make_site(), make_site()
    for site in (old, new) if has_rock or has_teacher else ():
        site.use_detector(one_class_detector() if has_teacher else detector_file())
        if has_teacher:
            site.use_teacher(teacher_file(), people_detector=detector_file())
    history = History(old, files, chance)
    steps = ["arrive", "label"] * 9 + ["undo", "rename", "look", "settle", "step", "evict"] * 3
    history.arrive()
    for step in chance.sample([*steps, "restart"], len(steps) + 1) + ["arrive"] * 2:
        getattr(history, step)()
    if has_rock and has_teacher:
        old.look()
        evictor = Evictor(old.station, history.settler)
        while evictor.restore_copies():
            pass
    else:
        for path in old.inbox.iterdir():
            path.unlink()

    paths = [new.put(name, data) for name, (data, _) in sorted(files.items())]
    Ingester(new.station).ingest_dataset(new.inbox, paths, one_camera=True)
    labels = {path: old.store.labels.of(history.images[path.name]) for path in paths}
    label_images(
        new.store, {new.store.files.at(p).image: s for p, s in labels.items() if s}, "test"
    )
    (said, confidences), expected = answers(old), answers(new)
    assert said == expected[0]
    assert confidences == pytest.approx(expected[1], abs=1e-4)
    assert len(set(confidences.values())) > 3
