"""The commands that keep running or take long: watch, review, second-look and adapt."""

from pathlib import Path

from edge_agoe.cli.options import STATE, Models, Opened, configure_pillow, opened
from edge_agoe.cli.parameters import argument, flag, option


def watch(
    models: Models,
    folders: list[Path] = argument("DIR", "Where the cameras' images arrive."),
    state: Path = STATE,
    once: bool = flag("--once", "Classify what is there, finish due learning, and exit."),
    no_learn: bool = flag("--no-learn", "Never start the trainer."),
    deployment: str | None = option("NAME", "The deployment that the images are from."),
    provider: str | None = option("NAME", "auto, tensorrt, cuda or cpu."),
) -> None:
    """Classify images as they arrive, and learn from labels. Runs init if needed."""
    from edge_agoe.daemon import watcher

    configure_pillow()
    if not once:
        watcher.wait_for_room(state)
    with opened(state, create=True, provider=provider, **models) as station:
        watcher.watch(station, folders, once=once, learn=not no_learn, deployment=deployment)


def review(
    station: Opened,
    host: str = option("ADDRESS", "Where to listen. For a phone, 0.0.0.0.", "127.0.0.1"),
    port: int = option("N", "0: any.", 8471, min=0, max=65535),
    new_token: bool = flag("--new-token", "Replace the token, which shuts out every phone."),
    link_only: bool = flag("--link-only", "Print the link and its QR code, and exit."),
) -> None:
    """Serve the ranger's page."""
    from edge_agoe.review import access, service

    configure_pillow()
    if new_token:
        access.read_token(station.folder, renew=True)
    if link_only:
        service.print_links(station.folder, host, port)
    else:
        service.serve(station, host, port)


def second_look(
    station: Opened,
    for_alerts: bool = flag("--for-alerts", "For the daemon: only what an alert waits for."),
) -> None:
    """Have the teacher see the images that it has not, the labelled ones first."""
    from edge_agoe.learn.benefit import update_benefit
    from edge_agoe.predict.second_look import finish_second_look

    configure_pillow()
    count = finish_second_look(station, for_alerts=for_alerts)
    if not for_alerts:
        update_benefit(station)
    print(f"Took a second look at {count} image(s).")


def adapt(
    station: Opened,
    now: bool = flag("--export-now", "Make a candidate, however few rounds it has."),
    back_off: bool = flag(
        "--back-off", "For the daemon: no second look, and back off with no labels."
    ),
) -> None:
    """Finish the second look, run the due rounds, and let new labels judge the candidate."""
    from edge_agoe.learn.pipeline import learn

    configure_pillow()
    print(learn(station, judge_now=now, back_off=back_off))
