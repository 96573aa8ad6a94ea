"""replay and demo. Both use a scratch station, and take only settings from the state folder."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from edge_agoe.cli.options import JSON, STATE, Sheet, Start, configure_pillow, print_json
from edge_agoe.cli.parameters import argument, option
from edge_agoe.replay.budget import Choice, LabelBudget

if TYPE_CHECKING:
    from edge_agoe.replay.protocol import Report
    from edge_agoe.replay.survey import SurveyFigures
    from edge_agoe.station.settings import Settings

DEMO_EVENTS = 64
DEMO_INPUT_SIZE = 128
PICTURE = option("FILE", "Write a JPEG of some frames with their boxes.")


def _settings(start: Start, state: Path = STATE) -> "Settings":
    from edge_agoe.station.settings import load_settings

    return load_settings(state, **start)


def replay(
    settings: Annotated["Settings", _settings],
    sheet: Sheet,
    folder: Path = argument("DIR", "Images with a labels.csv, or class folders."),
    offline_rounds: int | None = option("N", "Learned unscored: a quarter, at most 14.", min=1),
    label_share: float = option("F", "The share of later events that get labels, 0 to 1.", 1.0),
    label_choice: Choice = option(None, "Who chooses them: the queue, or chance.", Choice.queue),
    cache: Path | None = option("DIR", "Keep the frozen models' outputs here, between runs."),
    cold_start: bool = option(None, "Also measure the first day, and the learning curve.", True),
    draws: int = option("N", "Also measure the tables, on so many samples.", 0, min=0),
    picture: Path | None = PICTURE,
    as_json: bool = JSON,
) -> None:
    """Play a labelled folder through a scratch station, and report its error."""
    from edge_agoe.labelling.dataset import read_dataset

    configure_pillow()
    budget, data = LabelBudget(label_share, label_choice), read_dataset(folder, sheet)
    from edge_agoe.replay import protocol

    report = protocol.replay(
        data,
        settings,
        offline_rounds,
        budget,
        cache=cache,
        picture=picture,
        cold_start=cold_start,
        draws=draws,
    )
    _print_report(report, as_json, synthetic=False)


def demo(
    settings: Annotated["Settings", _settings], picture: Path | None = PICTURE, as_json: bool = JSON
) -> None:
    """Replay generated scenes, to see the whole loop run without a camera."""
    from edge_agoe.labelling.dataset import read_dataset
    from edge_agoe.replay import protocol
    from edge_agoe.replay.scenes import write_scenes

    size, teacher = settings.input_size or DEMO_INPUT_SIZE, settings.teacher or "none"
    settings = settings.model_copy(update={"input_size": size, "teacher": teacher})
    with tempfile.TemporaryDirectory(prefix="edge-agoe-demo-") as folder:
        write_scenes(Path(folder), DEMO_EVENTS, settings.seed)
        report = protocol.replay(read_dataset(Path(folder)), settings, picture=picture)
    _print_report(report, as_json, synthetic=True)


def _print_report(report: "Report", as_json: bool, *, synthetic: bool) -> None:
    if as_json:
        print_json(vars(report) | {"synthetic": synthetic})
        return
    if synthetic:
        print("SYNTHETIC scenes: this shows that the loop runs, and nothing about wildlife.")
    print(
        f"{report.frames} frames scored in {report.rounds - report.offline_rounds} rounds, after "
        f"an offline stage of {report.offline_frames} frames in {report.offline_rounds} rounds. "
        f"{report.failed} files failed.\n"
        f"{report.labelled_events} of their {report.events} events were labelled, with "
        f"{report.labelled_frames} frames.\n"
        f"{report.architecture} with {report.detector or 'no detector'} and "
        f"{report.teacher or 'no teacher'}, on {report.provider}, seed {report.seed}.\n\n"
        f"{'':<16}{'Error':>7}{'Macro F1':>10}"
    )
    for name, measure in (
        ("FIX", report.fix),
        ("Frozen + ridge", report.frozen_ridge),
        ("With no rounds", report.unadapted),
        ("Station (AGOE)", report.station),
        *([("Second look", report.final)] if report.teacher else []),
    ):
        print(f"{name:<16}{measure.error:>6.1f}%{measure.macro_f1:>10.1f}")
    print(
        f"\nSpecies seen for the first time put a floor of {report.floor:.1f}% under the error.\n"
        f"The station's expected calibration error: {report.calibration_error:.3f}.\n"
        f"Animal events in which it called every frame empty: {report.missed_events:.1f}%.\n"
        f"Animal events named: {_percent(report.named_events)}, and {_percent(report.named_right)} "
        "of the names were right.\n"
        f"Adapted backbones promoted: {report.promotions} of {report.exports} candidates.\n"
        f"Over the last third, the error is {report.last_third.error:.1f}%, and "
        f"{report.unadapted_last_third.error:.1f}% with no rounds."
    )
    if report.zero_shot_error is not None:
        print(
            f"\nWith the list and no label, {report.zero_shot_error:.1f}% of animal frames are "
            f"wrong. Guessing the commonest species gets {report.commonest_species_error:.1f}%."
        )
    if report.learning_curve:
        print(f"\n{'From a cold start':<19}{'Events':>8}{'Error':>8}")
        for point in report.learning_curve:
            print(f"{f'{point.answers} answers':<19}{point.labelled_events:>8}{point.error:>7.1f}%")
    if report.survey:
        _print_survey(report.survey)
    if report.first_day and report.first_day_revised:
        print(f"\n{'With no labels':<28}{'At arrival':>11}{'Revised':>9}")
        for name, key in (
            ("Animal events kept", "animal_events_kept"),
            ("Animal frames kept", "animal_frames_kept"),
            ("Empty frames dropped", "empty_frames_dropped"),
            ("Top box right", "top_box"),
            ("Count exactly right", "exact_count"),
        ):
            first, revised = (getattr(d, key) for d in (report.first_day, report.first_day_revised))
            if first is not None:
                print(f"{name:<28}{first:>10.1f}%{revised:>8.1f}%")


def _print_survey(survey: "SurveyFigures") -> None:
    print(f"\n{'Labelled events':<16}{'Named':>8}{'Right':>8}{'False 1s':>10}{'Open cells':>12}")
    for each in survey.by_labels:
        named, right = _percent(each.named), _percent(each.named_right)
        cells = f"{_percent(each.false_ones):>10}{_percent(each.open_cells):>12}"
        print(f"{each.labelled_events:<16}{named:>8}{right:>8}{cells}")
    print(
        f"With {survey.sample} events checked, {_percent(survey.intervals_holding)} of the "
        f"intervals hold, at {_percent(survey.interval_width)} of the width from those alone.\n"
        f"Confirming takes {_percent(survey.answers_to_confirm)} of the answers in order of time.\n"
        f"A species that is left out takes another's name in {_percent(survey.left_out_named)}."
    )


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1f}%"
