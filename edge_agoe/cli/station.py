"""watch, second-look and adapt."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.cli import options
from edge_agoe.cli.options import DEFAULT_STATE, State, opened

if TYPE_CHECKING:
    pass


def watch(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="Where the cameras' images arrive.")
    ],
    state: State = DEFAULT_STATE,
    once: Annotated[
        bool, typer.Option("--once", help="Classify what is there, finish due learning, and exit.")
    ] = False,
    no_learn: Annotated[bool, typer.Option("--no-learn", help="Never start the trainer.")] = False,
    deployment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The deployment that the images are from.")
    ] = None,
    weights: options.Weights = None,
    detector: options.Detector = None,
    teacher: options.Teacher = None,
    provider: options.Provider = None,
) -> None:
    """Classify images as they arrive, and learn from labels. Runs init if needed."""
    options.configure_pillow()
    from edge_agoe.daemon import watcher

    if not once:
        watcher.wait_for_room(state)
    with opened(
        state, create=True, weights=weights, detector=detector, teacher=teacher, provider=provider
    ) as station:
        watcher.watch(station, folders, once=once, learn=not no_learn, deployment=deployment)


def second_look(
    state: State = DEFAULT_STATE,
    for_alerts: Annotated[
        bool, typer.Option("--for-alerts", help="For the daemon: only what an alert waits for.")
    ] = False,
) -> None:
    """Have the teacher see the images that it has not, the labelled ones first."""
    options.configure_pillow()
    from edge_agoe.learn.benefit import update_benefit
    from edge_agoe.predict.second_look import finish_second_look

    with opened(state) as station:
        count = finish_second_look(station, for_alerts=for_alerts)
        if not for_alerts:
            update_benefit(station)
        print(f"Took a second look at {count} image(s).")


def adapt(
    state: State = DEFAULT_STATE,
    judge_now: Annotated[
        bool,
        typer.Option("--export-now", help="Make and judge a candidate, however few rounds it has."),
    ] = False,
    back_off: Annotated[
        bool,
        typer.Option(
            "--back-off", help="For the daemon: skip the second look, and wait after refusals."
        ),
    ] = False,
) -> None:
    """Finish the second look, run the due rounds, and judge a candidate when one is due."""
    from edge_agoe.learn.pipeline import learn

    options.configure_pillow()
    with opened(state) as station:
        print(learn(station, judge_now=judge_now, back_off=back_off))
