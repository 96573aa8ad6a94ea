"""The trainer: score new labels at the gate, learn from them, and make candidates."""

import logging
from collections.abc import Sequence

from edge_agoe.errors import Refusal
from edge_agoe.learn import gate, schedule
from edge_agoe.learn.checkpoint import pack, save_checkpoint
from edge_agoe.learn.compute import Compute, choose_compute, is_out_of_memory
from edge_agoe.learn.run import Run
from edge_agoe.learn.samples import training_set
from edge_agoe.models.conversion import disagreement, to_onnx
from edge_agoe.models.onnx_encoder import OnnxEncoder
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
        self._compute: Compute | None = None

    def catch_up(self, *, judge_now: bool = False, back_off: bool = False) -> None:
        """Do all that is due. With `judge_now`, the last rounds make a candidate even if few."""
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
            self._make_candidate(memory)
        elif due:
            self._round(memory, due)
        else:
            return False
        return True

    def _use_less_memory(self) -> None:
        """The work starts again from the last checkpoint, and its labels stay due."""
        self._compute = self._compute and self._compute.lighter()
        if not self._compute:
            raise Refusal(
                "The trainer ran out of memory, even on the CPU and in small pieces. Nothing is "
                "lost. Stop other programs, or lower memory_size."
            )
        log.warning("Out of memory. Trying again %s.", self._compute)

    def _run(self) -> Run:
        self._compute = self._compute or choose_compute(self._settings)
        return Run(self._store, self._files, self._compute)

    def _round(self, memory: Sequence[Example], due: schedule.DueRound) -> None:
        store, labels = self._store, [example.label for example in due.fresh]
        run, serving = self._run(), store.models.serving()
        evidence, verdict = gate.score(self._station, due.fresh)
        waiting = {each.event for each in memory if each.fresh} - {e.event for e in due.fresh}
        data, result, failure = training_set(store, memory, waiting), None, ""
        try:
            if data.samples:
                loss, weights = run.train(data), run.state.optimizer.learner_weights()[0]
                checkpoint = self._files.checkpoints.put(save_checkpoint(run.state), ".safetensors")
                result = RoundResult(loss, weights, checkpoint)
        except FloatingPointError as cause:
            log.warning("A round was dropped: %s", failure := str(cause))
        with store.transaction():
            if failure:
                store.rounds.add_failure(labels, run.rollback, failure)
            elif result or labels:
                trained = [sample.image for sample in data.samples]
                number = store.rounds.add(labels, trained, run.rollback, result)
            store.second_look.frames_since_round.add(-due.frames)
            # A person may have chosen a model meanwhile, and that stands.
            if (store.models.latest_rollback(), store.models.serving()) == (run.rollback, serving):
                gate.record(store, evidence, verdict)
        if result:
            self._files.checkpoints.keep_only({result.checkpoint})
            news = f"{len(labels)} new labels and {due.frames} new unlabelled frames"
            log.info("Round %d: %s, loss %.3f.", number, news, result.loss)
        if verdict:
            log.info("%s Model %s serves.", verdict.reason, store.models.serving().id)

    def _make_candidate(self, memory: Sequence[Example]) -> None:
        store, files, run = self._store, self._files.models, self._run()
        tail = run.state.average.as_adapted_tail()
        onnx = to_onnx(candidate := run.backbone_of(tail))
        frames = (store.copies.of(each.image) for each in memory[-_PARITY_FRAMES:])
        distance = disagreement(candidate, OnnxEncoder(onnx, "cpu"), frames)
        if is_sound := distance <= gate.MAX_DISAGREEMENT:
            names = files.put(onnx, ".onnx"), files.put(pack(tail), ".safetensors")
        with store.transaction():
            if store.models.latest_rollback() != run.rollback:
                return  # a person has chosen a model meanwhile, and that stands
            if is_sound:
                gate.admit(store, store.models.add(*names, store.rounds.latest_id()), distance)
            else:
                reason = f"ONNX Runtime and PyTorch disagree on the candidate, by {distance:.3g}."
                store.models.decide("refused", store.models.serving().id, reason)
        for each in store.models.decisions()[-2:]:
            if each.round == store.rounds.latest_id() and each.outcome in ("refused", "shadow"):
                log.info("Candidate %s: %s. %s", each.candidate, each.outcome, each.reason)
        prune(store, self._files, self._settings.models_within_budget)
