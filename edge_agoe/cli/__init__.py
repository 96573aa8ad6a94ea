"""The `edge-agoe` command. Each command imports its work when it runs, so `--help` is quick."""

import io
import logging
import os
import sys

import typer

from edge_agoe import __version__
from edge_agoe.cli import alerts, deployments, metadata, models, server
from edge_agoe.cli.export import export, report
from edge_agoe.cli.init import init
from edge_agoe.cli.label import label
from edge_agoe.cli.maintenance import backup, doctor, restore
from edge_agoe.cli.parameters import command
from edge_agoe.cli.replay import demo, replay
from edge_agoe.cli.station import adapt, review, second_look, watch
from edge_agoe.cli.status import status
from edge_agoe.cli.sync import sync
from edge_agoe.errors import Refusal
from edge_agoe.models.model_files import HAS_TORCH

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for each in (
    *(init, watch, label, second_look, adapt, review, status, export, report, metadata.project),
    *(doctor, backup, restore, sync, replay, demo),
):
    command(app)(each)
app.add_typer(models.app, name="models")
app.add_typer(metadata.species_app, name="species")
app.add_typer(metadata.camera_app, name="camera")
app.add_typer(deployments.app, name="deployments")
app.add_typer(alerts.app, name="alerts")
app.add_typer(server.app, name="server")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edge-agoe {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """The camera trap that learns its own site."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("edge_agoe")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        try:
            app(prog_name="edge-agoe")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`. Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Refusal as refusal:
        sys.exit(f"Error: {refusal}")
    except ModuleNotFoundError as error:
        if HAS_TORCH or error.name not in ("timm", "torch", "torchvision"):
            raise
        sys.exit("Error: This needs PyTorch, which is not installed. Run it on another machine.")
    except MemoryError:
        sys.exit("Error: Out of memory. Stop other programs, or give this one less at a time.")
    except OSError as error:
        name = str(error.filename or "")  # a file that is being written has a name of its own
        name = os.path.dirname(name) or "." if name.endswith(".partial") else name
        place = f"{name}: " if name else ""
        sys.exit(f"Error: {place}{error.strerror or error}.")
