"""File names as cameras, cards and other computers write them."""

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

# JSON can hold these. The surrogates between them stand for bytes.
_HALF_PAIR = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")
# Windows puts marks of direction around a copied path, and joined sheets keep their BOMs.
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def as_seen(text: str) -> str:
    """Without what no reader can see, and with accents composed, as macOS does not."""
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text))


def as_text(name: str | Path) -> str:
    r"""Bytes that are not UTF-8 become \xNN, so that any name can be stored and printed."""
    whole = _HALF_PAIR.sub("\ufffd", str(name))
    return whole.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def printable(text: str) -> str:
    """Text from another machine, without the characters that a terminal would act on."""
    return "".join(filter(str.isprintable, text))


def folded_parts(name: str | Path) -> list[str]:
    """Cards ignore case, Windows writes backslashes, and a spreadsheet's link is a URL."""
    text = as_seen(as_text(name))
    folded = (as_seen(unquote(text)) if text.lower().startswith("file:/") else text).casefold()
    # The backslash that `as_text` writes for a byte separates nothing.
    parts = re.split(r"/|\\(?!x[89a-f][0-9a-f])", folded)
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def without_upload_time(name: str) -> str | None:
    """Agouti turns CAM0001.JPG into 20250801101500-CAM0001.JPG. None for any other name."""
    found = re.fullmatch(r"\d{14}-(.+)", folded_parts(name)[-1], re.ASCII)
    return found[1] if found else None


def is_card_folder(name: str) -> bool:
    """A camera numbers these as it fills them (100RECNX, 101RECNX), and reuses names in each."""
    return re.fullmatch(r"[1-9]\d\d\w{5}", name, re.ASCII) is not None and not name.isdigit()


def camera_folder(root: Path, path: Path) -> Path:
    """The folder that stands for the file's camera: its own, less those that a card adds."""
    folder = path.parent
    while folder != root and (folder.name.upper() == "DCIM" or is_card_folder(folder.name)):
        folder = folder.parent
    return folder


def camera_parts(folder: str) -> list[str]:
    """The folded parts of a camera's folder as a user wrote it, less those that a card adds."""
    parts = folded_parts(folder)
    while len(parts) > 1 and (parts[-1] == "dcim" or is_card_folder(parts[-1])):
        parts.pop()
    return parts


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
