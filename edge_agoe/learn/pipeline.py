"""All of the learning that is due, from finishing the evidence to judging a candidate."""

import logging

from edge_agoe.errors import Refusal
from edge_agoe.learn.benefit import update_benefit
from edge_agoe.learn.schedule import needs
from edge_agoe.models.installation import HAS_TORCH, NO_TORCH
from edge_agoe.predict.detector import Backfill, DetectorLoader
from edge_agoe.predict.second_look import finish_second_look
from edge_agoe.predict.settle import settle_all
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.state import Station

log = logging.getLogger(__name__)


def learn(station: Station, *, judge_now: bool, back_off: bool = False) -> str:

    store = station.store
    before = store.rounds.count()
    if not daemon_pid(station.folder):  # which does this itself, under the governor
        Backfill(store, DetectorLoader(store, station.load_detector)).finish()
    try:
        if not back_off:  # or else the daemon does it, in a process of its own
            finish_second_look(station)
    except Refusal as cause:  # the rangers' labels can still be learned from
        log.warning("%s", cause)
    if HAS_TORCH:
        from edge_agoe.learn.trainer import Trainer  # once the teacher has left the memory

        Trainer(station).catch_up(judge_now=judge_now, back_off=back_off)
    update_benefit(station)
    if not back_off:
        with store.transaction():
            store.heads.make_all_due()
    settle_all(station)
    labels, frames = needs(store, station.settings, back_off=back_off)
    taught = (
        f", or {frames} new frames that the teacher has seen" if store.second_look.teacher() else ""
    )
    more = f"A round needs {labels} new labels and two species{taught}." if HAS_TORCH else NO_TORCH
    ran = store.rounds.count() - before
    return f"Ran {ran} round(s); model {store.models.serving().id} serves. {more}"
