"""From a card to its final answers, beside an earlier release and the peers' networks.

Each station is new and has the default models. `watch --once` is timed from start to exit, with
the second look. The peers run a detector and a classifier on every frame, as in `ingest`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.device import loops, yolov5
from benchmarks.device.figure import Figure
from benchmarks.device.ingest import Pace, in_a_loop
from benchmarks.device.processes import UNGOVERNED
from benchmarks.scale import Scale
from edge_agoe.labelling.dataset import Dataset

_ROOT = Path(__file__).parents[2]
_PEERS_FRAMES = 16


def measure_final_answers(
    dataset: Dataset, species: Path | None, release: str, scale: Scale
) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="edge-agoe-final-") as name:
        scratch = Path(name)
        (card := scratch / "card").mkdir()
        originals = enumerate(list(dataset.labels)[: scale.final_frames])
        paths = [Path(shutil.copy2(p, card / f"{n:05}{p.suffix}")) for n, p in originals]
        peers = loops.with_speciesnet(yolov5.small(), scale.peer_sides[0])
        others = {
            f"Release {release}": (_watch(_checkout(release, scratch), card, scale), 3),
            "Spruce and SpeciesNet": (in_a_loop(paths[:_PEERS_FRAMES], peers), 5),
        }
        for other, (pace, _) in others.items():
            yield from pace.figures(other)
        lists = {"With no list": ()} | (
            {"With the list": ("--species", species)} if species else {}
        )
        for ours, options in lists.items():
            own = _watch(_ROOT, card, scale, *options)
            yield from own.figures(ours)
            for other, (pace, target) in others.items():
                yield Figure(f"{ours}, times {other}", own.rate / pace.rate, at_least=target)


def _checkout(release: str, scratch: Path) -> Path:
    archive, code = scratch / "release.tar", scratch / "release"
    subprocess.run(["git", "-C", _ROOT, "archive", "-o", archive, release], check=True)
    shutil.unpack_archive(archive, code, filter="data")
    (code / "models").rename(code / "edge_agoe/models")
    return code


def _watch(code: Path, card: Path, scale: Scale, *options: str | Path) -> Pace:
    settings = UNGOVERNED | {"input_size": scale.input_size}
    environment = os.environ | {f"EDGE_AGOE_{k.upper()}": str(v) for k, v in settings.items()}

    def run(*arguments: str | Path) -> None:
        command = [sys.executable, "-m", "edge_agoe", *arguments, "--state", state]
        subprocess.run(command, cwd=code, env=environment, check=True)

    with tempfile.TemporaryDirectory(dir=card.parent) as state:
        run("init", *options)
        return Pace.of(
            len(list(card.iterdir())), partial(run, "watch", card, "--once", "--no-learn")
        )
