"""Where the trainer computes, in what precision, and what it tries when memory runs out."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import torch

from edge_agoe.errors import Refusal
from edge_agoe.station.settings import Settings

MOST_PIECES = 4  # batch norm needs several images

# Outside PyTorch's own GPU allocator, running out is a plain RuntimeError. The last is a Jetson's.
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED|NVML_SUCCESS == r")


@dataclass(frozen=True)
class Compute:
    device: torch.device
    mixed: bool = False  # bfloat16, which unlike float16 needs no scaling of the loss
    pieces: int = 1  # of a batch, whose gradients are added up

    def __str__(self) -> str:
        return f"on {self.device.type}, with a batch in {self.pieces} piece(s)"

    def precision(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, self.mixed)

    def lighter(self) -> "Compute | None":
        """Smaller pieces first, and then the CPU, which needs no memory for a GPU's libraries."""
        if self.pieces < MOST_PIECES:
            return replace(self, pieces=4 * self.pieces)
        return None if self.device.type == "cpu" else Compute(torch.device("cpu"), pieces=4)


def choose_compute(settings: Settings) -> Compute:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise Refusal(
            "The device cuda was asked for, but this PyTorch sees no GPU. Install a CUDA build "
            "and its driver, or set device to auto."
        )
    if settings.device == "cpu" or not torch.cuda.is_available():
        return Compute(torch.device("cpu"))
    # A Jetson's GPU shares the system's memory. Past the cap the trainer gets an error that it can
    # handle, and not a kill, which might hit the watcher.
    properties = torch.cuda.get_device_properties(0)
    share = settings.trainer_gpu_mib * 2**20 / properties.total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, share))
    return Compute(torch.device("cuda"), mixed=properties.major >= 8)


def is_out_of_memory(error: Exception) -> bool:
    own = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return own or _OUT_OF_MEMORY.search(str(error)) is not None
