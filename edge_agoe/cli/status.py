"""status."""

from typing import TYPE_CHECKING

from edge_agoe.cli.options import JSON, Reading, print_json
from edge_agoe.models.model_files import HAS_TORCH, NO_TORCH

if TYPE_CHECKING:
    from edge_agoe.accuracy.season import SeasonAccuracy
    from edge_agoe.status import Accuracy, Sync, UnassignedCard

_QUESTIONS = 20


def status(station: Reading, as_json: bool = JSON) -> None:
    """Show what the station has seen and learned."""
    from edge_agoe.accuracy.benefit import describe
    from edge_agoe.status import read_status

    now = read_status(station)
    if as_json:
        print_json(now)
        return
    model = now.model
    origin = f"adapted through round {model.round}" if model.round else "starting weights"
    origin = f"from {model.origin}" if model.origin else origin
    waiting = f", and {now.waiting_labels} waiting for their images" if now.waiting_labels else ""
    machine = f" ({now.machine_labelled} by a machine)" if now.machine_labelled else ""
    evicted = f"; {now.evicted} images have no small copy now" if now.evicted else ""
    unseen = f"; {now.waiting_for_boxes} images wait for it" if now.waiting_for_boxes else ""
    teachers = " and ".join(filter(None, [now.teacher, now.people_detector, now.image_text]))
    behind = f"; {n} images wait for a second look" if (n := now.waiting_for_second_look) else ""
    species = ", ".join(f"{name} {count}" for name, count in now.species.items())
    coarse = ", ".join(f"{name} {count}" for name, count in now.coarse_labels.items())
    prior = ", ".join(f"{name} {share:.0%}" for name, share in now.prior.items())
    benefit = describe(now.benefit, now.saving)
    lines = [
        ("Station", now.state),
        ("Daemon", f"running (process {now.daemon})" if now.daemon else "not running"),
        ("Images", f"{now.images} in {now.events} events; {now.failed} failed"),
        ("", f"from {now.deployments} deployment(s)"),
        *([("", f"{now.outdated} predictions wait to be updated")] if now.outdated else []),
        ("Labelled", f"{now.labelled}{machine}{waiting}"),
        ("Species", species or "none yet; run `edge-agoe label`"),
        *([("Unnamed", coarse)] if coarse else []),
        ("Prior", prior or "none yet"),
        ("Novel", f"{now.novel} unlabelled images are unlike any labelled one"),
        ("Accuracy", _season(now.sample_accuracy)),
        ("", _share(now.accuracy)),
        *(("" if place else "Benefit", said) for place, said in enumerate(benefit)),
        ("Rounds", now.rounds if HAS_TORCH else f"{now.rounds}. {NO_TORCH}"),
        *([("Learning", f"waits. {now.learning_waits}")] if now.learning_waits else []),
        ("Model", f"{model.id} ({model.architecture}, {origin})"),
        *([("Candidate", now.shadow.tally(f"model {now.shadow.contender}"))] if now.shadow else []),
        ("Detector", f"{now.detector}{unseen}" if now.detector else "none; see `init --detector`"),
        ("Teacher", f"{teachers}{behind}" if teachers else "none; see `init --teacher`"),
        ("Provider", now.provider),
        ("Storage", f"{now.stored_mib:,} of {now.budget_mib:,} MiB{evicted}"),
        *([("Fleet", ", ".join(now.fleet_species))] if now.fleet_species else []),
        *([("Sync", _contact(now.sync))] if now.sync else []),
        *([("Alerts", f"{now.waiting_alerts} in the outbox")] if now.waiting_alerts else []),
        *(("Question", _question(card)) for card in now.unassigned[:_QUESTIONS]),
        *([("", _how_to_answer(len(now.unassigned)))] if now.unassigned else []),
        *(("Warning", warning) for warning in now.warnings),
    ]
    for heading, value in lines:
        print(f"{heading:<10}{value}")
    if now.by_species:
        print(f"\n{'Precision':>9}{'Recall':>8}{'Frames':>8}  of guesses before their labels")
    for name, score in now.by_species.items():
        shares = score.precision, score.recall
        precision, recall = ("-" if each is None else f"{each:.0%}" for each in shares)
        print(f"{precision:>9}{recall:>8}{score.labelled:>8}  {name}")


def _question(card: "UnassignedCard") -> str:
    span = f", {card.first_image[:10]} to {str(card.last_image)[:10]}" if card.first_image else ""
    like = f" It looks like {card.suggestion}." if card.suggestion else ""
    holds = f"It has {card.images} images from {card.folder}{span}."
    return f"Which deployment is {card.name} from? {holds}{like}"


def _how_to_answer(count: int) -> str:
    return (
        f"{count} card(s) are unassigned. Answer on the page, or with `edge-agoe deployments "
        "reassign CARD NAME`, `accept` for the suggestions, or `edit CARD --name NEW`."
    )


def _contact(sync: "Sync") -> str:
    last = f"last at {sync.last_contact}" if sync.last_contact else "no answer yet"
    return f"{last}; {sync.unsent_models} model(s) in the outbox"


def _season(season: "SeasonAccuracy") -> str:
    if season.share is None:
        return "The season has no random sample or fully labelled period yet."
    part = "the season" if season.coverage > 0.995 else f"{season.coverage:.0%} of the season"
    return (
        f"About {season.share:.1%} of best guesses were right in {part} (95% interval: "
        f"{season.low:.0%} to {season.high:.0%})."
    )


def _share(accuracy: "Accuracy") -> str:
    if not accuracy.checked:
        return "No label has checked a prediction yet."
    share = accuracy.right / accuracy.checked
    return f"{share:.1%} of the {accuracy.checked} that a ranger checked were right."
