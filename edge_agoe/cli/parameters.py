"""Declaring a command's parameters, and the groups of them that several commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache, wraps
from inspect import Parameter, Signature, signature
from typing import Any

import typer

Function = Callable[..., Any]


def argument(metavar: str, help_: str | None = None, default: Any = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=help_)


def option(metavar: str | None, help_: str, default: Any = None, *names: str, **rules: Any) -> Any:
    return typer.Option(default, *names, metavar=metavar, help=help_, **rules)


def flag(name: str, help_: str) -> Any:
    return typer.Option(False, name, help=help_)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Function], Any]:
    """Adds a command. A parameter of the type `Annotated[T, group]` gets what `group` returns.

    The group is a function, whose own parameters become the command's. If it returns a context
    manager, that stays open until the command ends.
    """

    def add(work: Function) -> Any:
        @wraps(work, assigned=["__name__", "__doc__"])
        def run(**given: Any) -> None:
            @cache
            def call(function: Function) -> Any:
                groups = {name: _group(p) for name, p in signature(function).parameters.items()}
                result = function(**{n: call(g) if g else given[n] for n, g in groups.items()})
                is_open = isinstance(result, AbstractContextManager)
                return stack.enter_context(result) if is_open else result

            with ExitStack() as stack:
                call(work)

        del run.__wrapped__
        run.__signature__ = Signature(list(_flattened(work).values()))  # type: ignore[attr-defined]
        return app.command(name)(run)

    return add


def _group(parameter: Parameter) -> Function | None:
    return next(iter(getattr(parameter.annotation, "__metadata__", ())), None)


def _flattened(function: Function) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}
    for name, each in signature(function).parameters.items():
        group = _group(each)
        found |= _flattened(group) if group else {name: each.replace(kind=each.KEYWORD_ONLY)}
    return found
