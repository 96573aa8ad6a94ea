"""An ONNX file, running on the best execution provider that works."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge_agoe.errors import Refusal
from edge_agoe.models.engines import EngineCache
from edge_agoe.models.providers import CPU, TENSORRT, choose_providers, open_session

log = logging.getLogger(__name__)

Values = NDArray[np.floating]

EIGHT_BITS = "eight_bits"  # in the metadata, if `eight_bits` has rounded some of its layers

_MOST_AT_ONCE = 16
_PRECISIONS = {True: "float16", False: "float32"}  # by whether it is half, the quicker first
_DISAGREES = "disagrees with the CPU"


@contextmanager
def as_refusal(what: str) -> Iterator[None]:
    """Around the first use of a user's file. ONNX Runtime's errors have no common base."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rpartition(" : ")[2].rstrip(".")[:200]
        raise Refusal(f"{what}: {cause}.") from error


@dataclass(frozen=True)
class ParityCheck:
    """What a GPU must get right: its output for `sample` is within `tolerance` of the CPU's."""

    sample: Values
    distance: Callable[[Values, Values], float]
    tolerance: float


class Network:
    """It starts on the CPU. Any number of threads may run one."""

    def __init__(self, onnx: bytes) -> None:
        self.session = open_session(onnx, [CPU])
        first = self.session.get_inputs()[0]
        self._input, self.shape = first.name, first.shape
        self._type = np.float16 if first.type == "tensor(float16)" else np.float32
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.provider = CPU
        self.batch: int = self.shape[0] if isinstance(self.shape[0], int) else 1
        self.failures: list[str] = []  # why better providers were passed over
        if self.batch > _MOST_AT_ONCE:
            raise Refusal(f"It takes {self.batch} images at once. Export it for a batch of 1.")

    def run(self, inputs: Sequence[Values]) -> Values:
        """The first output, with a row for each of at most `batch` inputs."""
        return self._run(self.session, inputs, self.batch)

    def has_better_provider(self, provider: str) -> bool:
        return choose_providers(provider, onnxruntime.get_available_providers())[0] != self.provider

    def accelerate(
        self, onnx: bytes, provider: str, check: ParityCheck, batch: int, engine: Path | None
    ) -> None:
        """Move to the best provider that passes the check. TensorRT keeps its engine there."""
        wanted = choose_providers(provider, onnxruntime.get_available_providers())
        for place, name in enumerate(wanted[:-1]):
            switch = partial(self._switch_to, onnx, wanted[place:], check, batch)
            if engine and name == TENSORRT:
                failures = _try_with_cache(switch, EngineCache(engine))
            else:
                failures = list(takewhile(bool, (switch(half, None) for half in _PRECISIONS)))
            for bits, failure in zip(_PRECISIONS.values(), failures, strict=False):
                self.failures.append(f"{name} in {bits} {failure}.")
                log.warning(self.failures[-1])
            if self.provider == name:
                return
            if provider != "auto":
                raise Refusal(
                    f"{name} {failures[-1]}. Check the GPU's drivers, or set provider to auto."
                )

    def _switch_to(
        self,
        onnx: bytes,
        providers: Sequence[str],
        check: ParityCheck,
        batch: int,
        half: bool,
        engine: Path | None,
    ) -> str:
        """Switch to the first of these providers, or return why it cannot be used."""
        try:
            session = open_session(onnx, providers, half=half, engine=engine, batch=batch)
            # ONNX Runtime falls back without a word, so ask what it really took.
            if session.get_providers()[0] != providers[0]:
                return "is installed but did not start"
            (answer,) = self._run(session, [check.sample], batch)
        except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common base
            return f"did not start: {error}".partition("\n")[0].rstrip(".")
        distance = check.distance(answer, self.run([check.sample])[0])
        if not distance <= check.tolerance:
            return f"{_DISAGREES}, by {distance:.3g}"
        self.session, self.provider, self.batch = session, providers[0], batch
        return ""

    def _run(
        self, session: onnxruntime.InferenceSession, inputs: Sequence[Values], batch: int
    ) -> Values:
        padded = np.stack([*inputs, *[inputs[0]] * (batch - len(inputs))], dtype=self._type)
        outputs: Values = session.run(None, {self._input: padded})[0]
        return outputs[: len(inputs)]


def _try_with_cache(switch: Callable[[bool, Path], str], cache: EngineCache) -> list[str]:
    """Why each precision failed, up to one that works. An engine takes minutes to build.

    A wrong answer is remembered. A failure to start may pass, as when memory was short, so it is
    remembered only where the other precision then starts.
    """
    verdicts, failures = cache.verdicts(), {}
    for half, bits in _PRECISIONS.items():
        failure = verdicts.get(bits, "")
        # A stored engine may be cut short, or from another TensorRT, so a new one gets a turn.
        for _ in range(0 if failure else 1 + cache.folder(half=half).exists()):
            if not (failure := switch(half, cache.folder(half=half))):
                break
            cache.discard(half=half)
        if not failure:
            break
        failures[bits] = failure
    has_started = len(failures) < len(_PRECISIONS)
    for bits, failure in failures.items():
        if bits not in verdicts and (has_started or failure.startswith(_DISAGREES)):
            cache.remember(bits, failure)
    if not has_started and any("timing cache" in each.lower() for each in failures.values()):
        cache.discard_timings()
    return list(failures.values())
