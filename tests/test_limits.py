"""Input past a stated limit is refused by a process with little memory and little CPU time."""

import io
import struct
import zipfile
import zlib

import openpyxl
import pytest

from tests.site import picture

MIB = 2**20
CAPPED = "prlimit", f"--data={700 * MIB}", "--cpu=30"


def workbook_of_zeros():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(501):
            part.write(bytes(MIB))
    return file.getvalue()


def workbook_with(name, before, repeated, count):
    """A whole workbook, in one part of which something comes so many times."""
    whole, file, book = io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
    book.active.append(["file", "species"])
    book.save(whole)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            more = repeated * count * (name in part)
            new.writestr(part, old.read(part).replace(before, more + before))
    return file.getvalue()


SHEETS = {
    "sheet1.xml has far more": lambda: workbook_with("sheet1", b"</row>", b"<c/>", 26 * 10**6),
    "styles.xml has far more": lambda: workbook_with("styles", b"</cellXfs>", b"<xf/>", 10**7),
    "workbook.xml has far more": lambda: workbook_with("book.xml", b"</sheets>", b"<a/>", 10**7),
    "limit of 100,000,000 cells": lambda: b"file,species" + b"," * 50_000 + b"\na" * 10**6,
    "limit of 100 MiB": lambda: bytes(101 * MIB),
    "limit of 1,200,000 lines": lambda: b"file,species\n" + b"a,b\n" * 10**7,
    "limit of 1,000,000 letters": lambda: b"file,species\n" + b"," * 50 * MIB,
    "limit of 8,000,000 lists": lambda: b"[" + b"[]," * 30 * MIB,
    "nested hundreds deep": lambda: b'{"a":' * MIB,
    "unpacks to over 500 MiB": workbook_of_zeros,
    "the limit is 1000": lambda: (
        b"file,species\n" + b"".join(b"%d,s%d\n" % (n, n) for n in range(20_000))
    ),
}


@pytest.mark.parametrize("message", SHEETS)
@pytest.mark.slow
def test_a_sheet_past_a_limit_is_refused_and_nothing_is_applied(site, message):
    (sheet := site.folder / "sheet").write_bytes(SHEETS[message]())
    assert message in site.run("label", "--from", sheet, check=False, under=CAPPED).stderr
    assert site.store.labels.changes() == []
    sheet.unlink()


def test_images_past_a_limit_are_rows_and_the_rest_go_on(site):
    header = b"IHDR" + struct.pack(">IIBBBBB", 14_000, 14_000, 8, 6, 0, 0, 0)
    png = picture(1, format="PNG")
    site.put("vast.png", png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    for name in ("long.jpg", "long.mp4"):
        with site.put(name, picture(2)).open("r+b") as file:
            file.truncate(5000 * MIB)
    site.put("whole.jpg", picture(3))
    site.run("watch", site.inbox, "--once", under=CAPPED)
    assert {each.file: each.failure for each in site.records()} == {
        "long.jpg": "The file is over the limit of 256 MiB.",
        "long.mp4": "The file is over the limit of 4096 MiB.",
        "vast.png": "14000 x 14000 pixels is over the limit of 64 megapixels for this kind of "
        "image, or of 65,535 on a side.",
        "whole.jpg": None,
    }
