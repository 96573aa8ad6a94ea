"""All of the learning that is due, from finishing the evidence to judging a candidate."""

import logging

from edge_agoe.errors import Refusal
from edge_agoe.learn.benefit import update_benefit
from edge_agoe.learn.schedule import needs
from edge_agoe.models.model_files import HAS_TORCH, NO_TORCH
from edge_agoe.predict.completion import finish_evidence
from edge_agoe.predict.settle import settle_all
from edge_agoe.station.state import Station

log = logging.getLogger(__name__)


def learn(station: Station, *, judge_now: bool, back_off: bool = False) -> str:
    """Returns what to tell the user. With `back_off`, the daemon does all but the rounds."""
    store, before = station.store, station.store.rounds.count()
    try:
        if not back_off:
            finish_evidence(station)
    except Refusal as cause:  # the rangers' labels can still be learned from
        log.warning("%s", cause)
    if HAS_TORCH:
        from edge_agoe.learn.trainer import Trainer  # once the teacher has left the memory

        Trainer(station).catch_up(judge_now=judge_now, back_off=back_off)
    update_benefit(station)
    if not back_off:
        settle_all(station)
    labels, frames = needs(store, station.settings, back_off=back_off)
    seen = f", or {frames} new frames that the teacher has seen" * bool(store.second_look.teacher())
    more = f"A round needs {labels} new labels and two species{seen}." if HAS_TORCH else NO_TORCH
    ran = store.rounds.count() - before
    return f"Ran {ran} round(s); model {store.models.serving().id} serves. {more}"
