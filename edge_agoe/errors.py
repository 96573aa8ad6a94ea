"""Errors as a user reads them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class Refusal(Exception):
    """Something asked for cannot be done. The message names the cause and the remedy."""


@contextmanager
def prefixed(origin: str) -> Iterator[None]:
    """A refusal from inside begins with this, such as the file and line that it is about."""
    try:
        yield
    except Refusal as cause:
        raise Refusal(f"{origin}{cause}") from cause


def first_problem(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first complaint, without the input, which may be anything."""
    error = next(iter(errors))
    place = ".".join(str(step)[:40] for step in error["loc"])
    problem = error["msg"].removeprefix("Value error, ")
    return f"{place}: {problem}" if place else problem
