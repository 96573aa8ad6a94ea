"""Input past a stated limit is refused by a process with little memory and little CPU time."""

import io
import struct
import zipfile
import zlib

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


SHEETS = {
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
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 6, 0, 0, 0)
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
        "vast.png": "60000 x 60000 pixels is over the limit of 200 megapixels.",
        "whole.jpg": None,
    }
