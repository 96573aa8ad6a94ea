"""The server that a station remembers. The token is secret, so it has a file of its own."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.station.files import LINK

FORMAT = 1


@dataclass(frozen=True)
class Link:
    token: str = field(repr=False)
    server: str | None = None  # None: only by USB stick
    authority: str | None = None  # PEM certificates, trusted in place of the usual ones
    allow_http: bool = False


def read_link(state: Path) -> Link | None:
    path = state / LINK
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise Refusal(f"{path} has format {version}. Upgrade edge-agoe.")
        return Link(**stored["link"])
    except FileNotFoundError:
        return None
    except (KeyError, TypeError, ValueError) as error:
        raise Refusal(
            f"{path} is damaged. Run `edge-agoe sync --forget`, and give the token again."
        ) from error


def write_link(state: Path, link: Link) -> None:
    text = json.dumps({"format": FORMAT, "link": asdict(link)}, indent=2)
    write_durably(state / LINK, text.encode(), private=True)


def is_linked(state: Path) -> bool:
    return (state / LINK).exists()
