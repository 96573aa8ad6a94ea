"""Tuning glibc's allocator, which by itself keeps each thread's largest demand for good."""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h
# Enough for a decoded frame, as pages that go back after each image would slow the next.
_KEPT_BYTES = 16 * 2**20
_KEPT_WHILE_LOADING = 2**20

_libc = ctypes.CDLL(None)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class LoaderThread(ThreadPoolExecutor):
    """The thread for a new model. That is the watcher's peak, so freed memory goes back at once."""

    def __init__(self) -> None:
        super().__init__(1, "loader")
        _libc.mallopt(_ARENA_MAX, 1)
        _keep(_KEPT_BYTES)

    def submit(
        self, job: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        _keep(_KEPT_WHILE_LOADING)
        _libc.malloc_trim(0)
        future = super().submit(job, *args, **kwargs)
        future.add_done_callback(lambda _: _keep(_KEPT_BYTES))
        return future


def _keep(size: int) -> None:
    _libc.mallopt(_MMAP_THRESHOLD, size)
    _libc.mallopt(_TRIM_THRESHOLD, 2 * size)
