"""python -m benchmarks: each command prints a table, and writes it beside a plot."""

import logging
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import ablation, comparison, detection, growth, leads, offline, scenes
from benchmarks.data import read_pictures
from benchmarks.device import final_answer, int8, page, speed
from benchmarks.field import faults, mistakes, soak
from benchmarks.field.subject import Broken
from benchmarks.fleet import link, load, survey, tables, warm
from benchmarks.label_shift.experiment import follow_shifts
from benchmarks.learning import experiment as learning
from benchmarks.report import Report
from benchmarks.scale import TINY, Scale
from edge_agoe.errors import Refusal
from edge_agoe.labelling.dataset import read_dataset
from edge_agoe.station.settings import Settings

RESULTS = Path("benchmark-results")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

Data = Annotated[
    Path, typer.Argument(metavar="DIR", help="A folder of classes, or images with a labels.csv.")
]
Weights = Annotated[Path, typer.Option(envvar="EDGE_AGOE_WEIGHTS", help="The starting weights.")]
Output = Annotated[Path, typer.Option(help="The folder for the table and the plot.")]
Tiny = Annotated[bool, typer.Option("--tiny", help="Only show that it runs.")]
OtherWeights = Annotated[str, typer.Option(help="In place of the default weights.")]
OtherDetector = Annotated[str, typer.Option(help="In place of the default detector.")]
OtherTeacher = Annotated[str, typer.Option(help="In place of the default teacher.")]
Cache = Annotated[Path | None, typer.Option(help="As for `edge-agoe replay`.")]
Parts = Annotated[list[str] | None, typer.Option(help="A part to run. Repeat it.")]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command("contenders")
def run_contenders(
    data: Data,
    weights: Weights,
    output: Output = RESULTS,
    tiny: Tiny = False,
    only: Annotated[list[str] | None, typer.Option(help="A contender to run. Repeat it.")] = None,
) -> None:
    """AGOE beside its paper's contenders, under the four shifts or on a camera."""
    names = _among(only, comparison.CONTENDERS, "contender")
    _write(comparison.compare(_task(data, weights, tiny), names), output)


@app.command("text")
def run_text(
    table: Annotated[Path, typer.Argument(metavar="CSV", help="With date, text and label.")],
    encoder: Annotated[str, typer.Option(help="A BERT model on the hub, or a folder.")] = MINILM,
    output: Output = RESULTS,
    tiny: Tiny = False,
    only: Annotated[list[str] | None, typer.Option(help="A contender to run. Repeat it.")] = None,
) -> None:
    """AGOE beside its paper's contenders, on dated texts."""
    from benchmarks import text  # transformers takes seconds to import

    names = _among(only, comparison.CONTENDERS, "contender")
    _write(comparison.compare(text.prepare(table, encoder, _scale(tiny)), names), output)


@app.command("ablation")
def run_ablation(
    data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False
) -> None:
    """AGOE's two parts, the sweep of λ, the learners' weights and a t-SNE."""
    _write(ablation.ablate(_task(data, weights, tiny)), output)


@app.command("lasu")
def run_lasu(data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """LASU beside its paper's baselines, under the four shifts."""
    _write(follow_shifts(_task(data, weights, tiny)), output)


@app.command("leads")
def run_leads(data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """The pieces of the serving model, with the stream in several orders."""
    scale = _scale(tiny)
    _write(leads.weigh_leads(read_pictures(data, scale.lead_images), weights, scale), output)


@app.command("detection")
def run_detection(
    data: Data,
    weights: OtherWeights = "",
    detector: OtherDetector = "default",
    cache: Cache = None,
    output: Output = RESULTS,
    tiny: Tiny = False,
    only: Parts = None,
) -> None:
    """What motion, scenery and crops each add to the detector."""
    settings = _settings(weights, detector, "none", _scale(tiny))
    parts = _among(only, detection.PARTS, "part")
    _write(detection.weigh_detection(read_dataset(data), settings, cache, parts), output)


@app.command("learning")
def run_learning(
    data: Data,
    weights: OtherWeights = "",
    detector: OtherDetector = "default",
    teacher: OtherTeacher = "default",
    cache: Cache = None,
    output: Output = RESULTS,
    tiny: Tiny = False,
    only: Parts = None,
) -> None:
    """A cold start's answers, a ranger's actions, the gate, AGOE beside Adam, and peak memory."""
    scale, parts = _scale(tiny), _among(only, learning.PARTS, "part")
    settings = _settings(weights, detector, teacher, scale)
    _write(learning.weigh_learning(read_dataset(data), settings, cache, scale, parts), output)


@app.command("scenes")
def run_scenes(
    data: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Labelled folders of cameras.")
    ],
    weights: OtherWeights = "",
    output: Output = RESULTS,
    tiny: Tiny = False,
) -> None:
    """How many unnamed cards are rightly suggested by their scene, and how many wrongly."""
    # No model has a say in this, so the backbone runs at its smallest.
    settings = _settings(weights, "none", "none", TINY)
    _write(scenes.deal_cards(list(map(read_dataset, data)), settings), output)


@app.command("growth")
def run_growth(weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """A round's time and memory with ten times the labels stored."""
    _write(growth.measure_growth(weights, _scale(tiny)), output)


@app.command("link")
def run_link(data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """The bytes of a sync, over a sound link and over one that breaks."""
    _write(link.measure_link(read_dataset(data), weights, _scale(tiny)), output)


@app.command("load")
def run_load(output: Output = RESULTS, tiny: Tiny = False) -> None:
    """Simulated stations against two replicas on PostgreSQL and S3."""
    _write(load.measure_load(_scale(tiny)), output)


@app.command("warm")
def run_warm(
    data: Data,
    weights: OtherWeights = "",
    detector: OtherDetector = "default",
    teacher: OtherTeacher = "default",
    cache: Cache = None,
    output: Output = RESULTS,
    tiny: Tiny = False,
) -> None:
    """A new station's first errors at unseen sites, with an adapted backbone and without."""
    scale = _scale(tiny)
    settings = _settings(weights, detector, teacher, scale)
    _write(warm.measure_warm_start(read_dataset(data), settings, cache, scale), output)


@app.command("survey")
def run_survey(
    data: Data,
    weights: OtherWeights = "",
    detector: OtherDetector = "default",
    teacher: OtherTeacher = "default",
    cache: Cache = None,
    output: Output = RESULTS,
    tiny: Tiny = False,
) -> None:
    """The fleet's tables beside its stations' own, and the bytes that their events take."""
    scale = _scale(tiny)
    settings = _settings(weights, detector, teacher, scale)
    _write(survey.measure_survey(read_dataset(data), settings, cache, scale), output)


@app.command("tables")
def run_tables(output: Output = RESULTS, tiny: Tiny = False) -> None:
    """The species page and a history with 100 and 1,000 stations, on SQLite and PostgreSQL."""
    _write(tables.measure_tables(_scale(tiny)), output)


@app.command("speed")
def run_speed(
    jpegs: Annotated[Path, typer.Argument(metavar="DIR", help="Some full-size JPEGs.")],
    weights: OtherWeights = "",
    output: Output = RESULTS,
    tiny: Tiny = False,
    only: Parts = None,
) -> None:
    """The speed and memory of the ingest, the daemon, AGOE and the commands."""
    parts = _among(only, speed.PARTS, "part")
    settings = Settings(weights=weights, detector="default", teacher="default")
    _write(speed.measure_speed(jpegs, settings, _scale(tiny), parts), output)


@app.command("final")
def run_final(
    data: Data,
    species: Annotated[
        Path | None, typer.Option(resolve_path=True, help="Also with this list.")
    ] = None,
    release: Annotated[str, typer.Option(help="The commit to compare with.")] = "351ea78",
    output: Output = RESULTS,
    tiny: Tiny = False,
) -> None:
    """The time from a card to its final answers, beside an earlier release and the peers."""
    figures = final_answer.measure_final_answers(read_dataset(data), species, release, _scale(tiny))
    _write(speed.report_of("final", figures), output)


@app.command("page")
def run_page(weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """The review page's answers, with 100,000 images stored."""
    _write(page.measure_page(weights, _scale(tiny)), output)


@app.command("int8")
def run_int8(data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """The backbone in 8-bit integers, before the gate."""
    _write(int8.try_int8(read_dataset(data), weights, _scale(tiny)), output)


@app.command("faults")
def run_faults(
    weights: Weights, output: Output = RESULTS, tiny: Tiny = False, only: Parts = None
) -> None:
    """Kills, power cuts, failed writes, pulled cards, clock jumps and damaged files."""
    _write(faults.try_faults(weights, _scale(tiny), _among(only, faults.JOBS, "job")), output)


@app.command("soak")
def run_soak(weights: Weights, output: Output = RESULTS, tiny: Tiny = False) -> None:
    """One daemon through 40,000 images, with labels, rounds and sync."""
    _write(soak.soak(weights, _scale(tiny)), output)


@app.command("mistakes")
def run_mistakes(
    data: Data, weights: Weights, output: Output = RESULTS, tiny: Tiny = False, only: Parts = None
) -> None:
    """The error with one round's labels all wrong, and with a tenth of all wrong."""
    parts = _among(only, mistakes.PARTS, "part")
    _write(mistakes.try_mistakes(read_dataset(data), weights, _scale(tiny), parts), output)


def _among(chosen: list[str] | None, known: Collection[str], kind: str) -> list[str]:
    if unknown := set(chosen or ()).difference(known):
        raise Refusal(f"No {kind} is {min(unknown)}. They are {', '.join(known)}.")
    return chosen or list(known)


def _settings(weights: str, detector: str, teacher: str, scale: Scale) -> Settings:
    return Settings(
        weights=weights, detector=detector, teacher=teacher, input_size=scale.input_size
    )


def _scale(tiny: bool) -> Scale:
    return TINY if tiny else Scale()


def _task(data: Path, weights: Path, tiny: bool) -> offline.Task:
    scale = _scale(tiny)
    return offline.prepare(read_pictures(data, scale.most_images), weights, scale)


def _write(report: Report, output: Path) -> None:
    print(report.text, flush=True)
    output.mkdir(parents=True, exist_ok=True)
    (output / f"{report.name}.md").write_text(f"{report.text}\n", encoding="utf-8")
    report.figure.savefig(output / f"{report.name}.png", dpi=80)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.INFO)
    for library in ("alembic", "botocore", "httpx"):
        logging.getLogger(library).setLevel(logging.WARNING)
    try:
        app()
    except (Broken, Refusal, OSError) as error:
        sys.exit(f"Error: {error}")
