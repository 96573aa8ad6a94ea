"""The trainer: run the due rounds, export every few of them, and put each export to the gate."""

import gc
import logging
from collections.abc import Sequence

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.station.governor import TRAINER_FAILURE, WAITS
from edge_agoe.station.learning import gate, schedule
from edge_agoe.station.learning.checkpoint import pack, save_checkpoint
from edge_agoe.station.learning.compute import Compute, choose_compute, is_out_of_memory
from edge_agoe.station.learning.run import Lesson, Run
from edge_agoe.station.model.embedder import Embedder
from edge_agoe.station.model.fleet_head import set_fleet_head
from edge_agoe.station.model.memory import classes, replay_memory
from edge_agoe.station.model.promotion import drop_damaged_models, tidy
from edge_agoe.station.state import Station
from edge_agoe.station.store.labels import Example
from edge_agoe.station.store.rounds import RoundResult
from edge_agoe.vision.export import disagreement, export_onnx
from edge_agoe.vision.runtime import Runtime

log = logging.getLogger(__name__)

_PARITY_FRAMES = 8


class Trainer:
    """A round and a decision each commit in one transaction, so a kill repeats or skips nothing."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._store = station.store
        self._run: Run | None = None
        self._compute: Compute | None = None
        self._last_round = 0

    def catch_up(self, *, export_now: bool = False) -> None:
        """Do all that is due. With `export_now`, judge the last rounds even if they are few."""
        with self._station.trainer_lock():
            drop_damaged_models(self._station)
            while True:
                try:
                    if not self._do_next(export_now):
                        break
                except (MemoryError, RuntimeError) as error:
                    if not is_out_of_memory(error):
                        raise
                    self._lighten()
            with self._store.transaction():
                del self._store.facts[TRAINER_FAILURE], self._store.facts[WAITS]

    def _do_next(self, export_now: bool) -> bool:
        station = self._station
        memory = replay_memory(station)
        fresh = schedule.next_round(memory, station.settings.round_labels)
        last = export_now and not fresh and schedule.rounds_since_export(station) > 0
        if last or schedule.export_due(station):
            self._export(self._current_run(), memory)
        elif fresh:
            self._round(self._current_run(), memory, fresh)
        else:
            return False
        return True

    def _lighten(self) -> None:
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
            self._compute = self._compute or choose_compute(self._station.settings)
            self._run, self._last_round = Run(self._station, self._compute), last_round
        return self._run

    def _round(self, run: Run, memory: Sequence[Example], fresh: Sequence[Example]) -> None:
        labels = [example.label for example in fresh]
        lesson = self._lesson(memory, set(labels))
        try:
            loss, trained = run.train(lesson)
        except FloatingPointError as cause:
            with self._store.transaction():
                number = self._store.rounds.add_failure(labels, run.rollback, str(cause))
            log.warning("Round %d was dropped: %s", number, cause)
            return
        checkpoints = self._station.checkpoints
        result = RoundResult(
            loss=loss,
            learner_weights=run.optimizer.learner_weights()[0],
            random_state=run.random.bit_generator.state,
            checkpoint=checkpoints.put(
                save_checkpoint(run.backbone, run.optimizer), ".safetensors"
            ),
        )
        with self._store.transaction():
            self._last_round = self._store.rounds.add(labels, trained, run.rollback, result)
        checkpoints.keep_only({result.checkpoint})
        log.info("Round %d: %d new labels, loss %.3f.", self._last_round, len(labels), loss)

    def _lesson(self, memory: Sequence[Example], fresh: set[int]) -> Lesson:
        """The head too is fitted without the held-out events, or they would leak in through it."""
        examples = schedule.trainable(memory)
        _, targets = classes(examples)
        return Lesson(
            images=np.array([example.image for example in examples]),
            targets=targets,
            fresh=[place for place, example in enumerate(examples) if example.label in fresh],
            head=Embedder(self._station, self._store.models.latest_export()).fit_head(examples),
        )

    def _export(self, run: Run, memory: Sequence[Example]) -> None:
        store, files = self._store, self._station.model_files
        rounded = run.backbone.rounded()
        onnx = export_onnx(rounded)
        frames = (store.copies.of(each.image) for each in memory[-_PARITY_FRAMES:])
        distance = disagreement(run.backbone, Runtime(onnx, "cpu"), frames)
        candidate = None
        if distance <= gate.MAX_DISAGREEMENT:
            names = files.put(onnx, ".onnx"), files.put(pack(rounded.trained()), ".safetensors")
            with store.transaction():
                candidate = store.models.add(*names, self._last_round)
            verdict = gate.judge(self._station, candidate, distance)
        else:
            reason = f"ONNX Runtime and PyTorch disagree on the export, by {distance:.3g}."
            verdict = gate.Verdict("refused", store.models.serving(), reason)
        with store.transaction():
            if store.models.latest_rollback() != run.rollback:
                return  # a person has chosen a model meanwhile, and that stands
            if verdict.outcome != "refused":
                set_fleet_head(store, verdict.winner, verdict.fleet)
            store.models.decide(
                verdict.outcome,
                verdict.winner.id,
                verdict.reason,
                candidate=candidate.id if candidate else None,
                figures=verdict.figures,
            )
        log.info(
            "Export %s. %s Model %s serves.", verdict.outcome, verdict.reason, verdict.winner.id
        )
        tidy(self._station)
