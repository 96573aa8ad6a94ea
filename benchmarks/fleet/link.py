"""What a real station's pushes and pulls cost on the wire, over a sound link and a broken one."""

import random
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fleet.proxy import BreakingLink
from benchmarks.fleet.services import Replica
from benchmarks.fleet.warm import in_time_order, teach
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.labelling.dataset import Dataset
from edge_agoe.learn.trainer import Trainer
from edge_agoe.server import access, catalogue, publishing
from edge_agoe.server.fleet import open_fleet
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.sync.outbox import weight_files

BITS_A_SECOND = 40_000


def measure_link(dataset: Dataset, weights: Path, scale: Scale) -> Report:
    """The station learns one round for each backbone. Each serves, whatever its gate says."""
    settings = Settings(
        weights=str(weights),
        detector="none",
        teacher="none",
        input_size=scale.input_size,
        export_rounds=1,
    )
    rounds, draw = iter(in_time_order(dataset)), random.Random(0)
    rows: dict[str, dict[str, list[float]]] = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-link-")))
        server = stack.enter_context(Replica(scratch / "log", "--data", scratch / "server"))
        fleet = stack.enter_context(open_fleet(scratch / "server"))
        old, new = (
            stack.enter_context(open_station(scratch / name, settings, create=True))
            for name in ("old", "new")
        )
        tokens = {s.folder: access.add_station(fleet, s.folder.name) for s in (old, new)}

        def measure(
            what: str, station: Station, cuts: int = 0, on_cut: Callable[[], None] = lambda: None
        ) -> None:
            places = draw.sample(range(_tensor_bytes(old)), cuts)
            with BreakingLink(server.port, places, on_cut) as link:
                done = sync(station, Choices(link.url, tokens[station.folder]))
            assert link.cuts == cuts
            check_arrival(station)
            files = done.sent_bytes + done.received_bytes
            rows[what] = {
                "Files, KB": [files / 1000],
                "On the wire, KB": [link.carried / 1000],
                "Wire / files": [link.carried / files] if files else [],
                "Wire / whole model": [link.carried / whole],
                "Seconds at 40 kbit/s": [8 * link.carried / BITS_A_SECOND],
            }

        def check_arrival(station: Station) -> None:
            stored = catalogue.model_of(fleet, station.folder.name)
            serving = station.files.models.get(station.store.models.serving().onnx)
            assert catalogue.build(fleet, stored).onnx == serving

        def kill() -> None:
            server.kill()
            threading.Thread(target=server.start).start()

        initialise(old)
        initialise(new)
        whole = len(old.files.models.get(old.store.models.frozen().onnx))
        measure("The starting weights, once in a fleet", old)
        for what, cuts, on_cut in (
            ("An adapted backbone and its head", 0, lambda: None),
            (f"The same, cut {scale.cuts} times", scale.cuts, lambda: None),
            ("The same, with the server killed", 1, kill),
        ):
            before = old.store.models.serving()
            while old.store.models.latest_candidate() == before:
                teach(old, dataset, next(rounds))
                Trainer(old).catch_up()
            with old.store.transaction():
                old.store.models.decide(
                    "promoted", old.store.models.latest_candidate().id, "To send."
                )
            measure(what, old, cuts, on_cut)
        teach(old, dataset, [path for paths in rounds for path in paths])
        measure(f"A head update, {len(old.store.labels.species_counts())} species", old)
        measure("No news", old)
        publishing.publish(fleet, "old")
        measure(f"A release to a new station, cut {scale.cuts} times", new, scale.cuts)
    figure, (panel,) = panels(1)
    figure.set_figwidth(9)
    panel.barh(list(rows)[::-1], [row["Seconds at 40 kbit/s"][0] for row in rows.values()][::-1])
    panel.set(xscale="log", xlabel="Seconds at 40 kbit/s")
    return Report("link", f"{table('', rows)}\n\nThe whole model is {whole:,} bytes.", figure)


def _tensor_bytes(station: Station) -> int:
    weights, _ = weight_files(station, station.store.models.serving())
    return sum(file.size for file in weights.tensors.values())
