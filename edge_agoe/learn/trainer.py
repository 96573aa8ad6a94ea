"""The trainer: run the due rounds, make a candidate every few, and put it to the gate."""

import gc
import logging
from collections.abc import Sequence

from edge_agoe.errors import Refusal
from edge_agoe.learn import gate, schedule
from edge_agoe.learn.checkpoint import pack, save_checkpoint
from edge_agoe.learn.compute import Compute, choose_compute, is_out_of_memory
from edge_agoe.learn.run import Run
from edge_agoe.learn.samples import draw_training_set
from edge_agoe.learn.validation import ValidationSet
from edge_agoe.models.conversion import disagreement, to_onnx
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.predict.fleet_head import set_fleet_head
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.retention import prune
from edge_agoe.predict.rollback import drop_damaged_models
from edge_agoe.records.examples import Example
from edge_agoe.station.state import Station
from edge_agoe.store.rounds import RoundResult

log = logging.getLogger(__name__)

_PARITY_FRAMES = 8


class Trainer:
    """A round and a decision each commit in one transaction, so a kill repeats or skips nothing."""

    def __init__(self, station: Station) -> None:
        self._store, self._files, self._settings = station.store, station.files, station.settings
        self._station = station
        self._run: Run | None = None
        self._compute: Compute | None = None
        self._last_round = 0

    def catch_up(self, *, judge_now: bool = False, back_off: bool = False) -> None:
        """Do all that is due. With `judge_now`, judge the last rounds even if they are few."""
        with self._files.trainer_lock():
            drop_damaged_models(self._store, self._files.models)
            while True:
                try:
                    if not self._do_next(judge_now, back_off):
                        break
                except (MemoryError, RuntimeError) as error:
                    if not is_out_of_memory(error):
                        raise
                    self._use_less_memory()
            self._store.rounds.trainer_failure.set(None)
            self._store.rounds.reason_to_wait.set(None)

    def _do_next(self, judge_now: bool, back_off: bool) -> bool:
        store, settings = self._store, self._settings
        memory = replay_memory(store, settings.memory_size)
        due = schedule.next_round(store, memory, settings, back_off=back_off)
        last = judge_now and not due and schedule.rounds_since_candidate(store) > 0
        if last or schedule.candidate_due(store, settings):
            self._judge_candidate(self._current_run(), memory)
        elif due:
            self._round(self._current_run(), memory, due)
        else:
            return False
        return True

    def _use_less_memory(self) -> None:
        """The work starts again from the last checkpoint, and its labels stay due."""
        self._run, self._compute = None, self._compute and self._compute.lighter()
        if not self._compute:
            raise Refusal(
                "The trainer ran out of memory, even on the CPU and in small pieces. Nothing is "
                "lost. Stop other programs, or lower memory_size."
            )
        log.warning("Out of memory. Trying again %s.", self._compute)

    def _current_run(self) -> Run:
        """The run in memory, unless a rollback, a dropped round or another trainer outdated it."""
        rollback, last_round = self._store.models.latest_rollback(), self._store.rounds.latest_id()
        if self._run is None or (self._run.rollback, self._last_round) != (rollback, last_round):
            self._run = None
            gc.collect()  # a run is a cycle, and would hold its memory beside the next one's
            self._compute = self._compute or choose_compute(self._settings)
            self._run, self._last_round = Run(self._store, self._files, self._compute), last_round
        return self._run

    def _round(self, run: Run, memory: Sequence[Example], due: schedule.DueRound) -> None:
        store, labels = self._store, [example.label for example in due.fresh]
        training_set = draw_training_set(store, memory, set(labels), run.random)
        if not training_set.samples:  # the teacher has seen only held-out events
            store.second_look.frames_since_round.add(-due.frames)
            return
        try:
            loss = run.train(training_set)
        except FloatingPointError as cause:
            with store.transaction():
                number = store.rounds.add_failure(labels, run.rollback, str(cause))
                store.second_look.frames_since_round.add(-due.frames)
            log.warning("Round %d was dropped: %s", number, cause)
            return
        checkpoints, weights = self._files.checkpoints, run.optimizer.learner_weights()[0]
        checkpoint = checkpoints.put(save_checkpoint(run.backbone, run.optimizer), ".safetensors")
        result = RoundResult(loss, weights, run.random.bit_generator.state, checkpoint)
        trained = [sample.image for sample in training_set.samples]
        with store.transaction():
            self._last_round = store.rounds.add(labels, trained, run.rollback, result)
            store.second_look.frames_since_round.add(-due.frames)
        checkpoints.keep_only({result.checkpoint})
        news = f"{len(labels)} new labels and {due.frames} new unlabelled frames"
        log.info("Round %d: %s, loss %.3f.", self._last_round, news, loss)

    def _judge_candidate(self, run: Run, memory: Sequence[Example]) -> None:
        store, files = self._store, self._files.models
        rounded = run.backbone.rounded()
        onnx = to_onnx(rounded)
        frames = (store.copies.of(each.image) for each in memory[-_PARITY_FRAMES:])
        distance = disagreement(run.backbone, OnnxEncoder(onnx, "cpu"), frames)
        candidate = None
        if distance <= gate.MAX_DISAGREEMENT:
            names = files.put(onnx, ".onnx"), files.put(pack(rounded.trained()), ".safetensors")
            with store.transaction():
                candidate = store.models.add(*names, self._last_round)
            verdict = gate.judge(store, ValidationSet(self._station), candidate, distance)
        else:
            reason = f"ONNX Runtime and PyTorch disagree on the candidate, by {distance:.3g}."
            verdict = gate.Verdict("refused", store.models.serving(), reason)
        with store.transaction():
            if store.models.latest_rollback() != run.rollback:
                return  # a person has chosen a model meanwhile, and that stands
            if verdict.outcome != "refused":
                set_fleet_head(store, verdict.winner, verdict.fleet)
            outcome, winner = verdict.outcome, verdict.winner.id
            id_ = candidate.id if candidate else None
            store.models.decide(outcome, winner, verdict.reason, id_, verdict.figures)
        log.info("Candidate %s. %s Model %s serves.", outcome, verdict.reason, winner)
        prune(store, self._files, self._settings.models_within_budget)
