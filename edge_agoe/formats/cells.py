"""Keeping text as text in a spreadsheet, which would otherwise run a cell such as =1+1."""

import re

_RISKY = re.compile(r"'*[=+\-@\t\r\n]")


def protect(text: str) -> str:
    return f"'{text}" if _RISKY.match(text) else text


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell
