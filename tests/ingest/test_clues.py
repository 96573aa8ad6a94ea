"""When a file was taken and by which camera, wherever that is written."""

import io
import os
import struct
from datetime import datetime

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from edge_agoe.vision.decode import decode
from tests.site import picture

TAKEN = datetime(2025, 8, 1, 10, 15, 30)
TAGS = ExifTags.Base


def capture(main=None, detail=None, format_="JPEG", **saved):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update(main or {})
    if detail:
        exif[ExifTags.IFD.Exif] = detail
    Image.new("RGB", (8, 8)).save(file, format_, exif=exif.tobytes(), **saved)
    return decode(file.getvalue()).capture


def test_the_time_is_found_outside_the_exif_directory():
    text, edited = "2025:08:01 10:15:30", {TAGS.DateTime: "2026:01:01 00:00:01"}
    assert capture({TAGS.DateTimeOriginal: text} | edited).taken == TAKEN
    assert capture({TAGS.DateTimeOriginal: text}, {TAGS.DateTimeOriginal: " "}).taken == TAKEN
    assert capture(None, {TAGS.DateTimeOriginal: text.encode() + b"\0"}).taken == TAKEN
    (chunks := PngImagePlugin.PngInfo()).add_text("Creation Time", "Fri, 01 Aug 2025 10:15:30 GMT")
    assert capture(format_="PNG", pnginfo=chunks).taken == TAKEN
    xmp = b'<rdf:Description exif:DateTimeOriginal="2025-08-01T10:15:30+02:00"/>'
    assert capture(edited, format_="WEBP", xmp=xmp).taken == TAKEN


@pytest.mark.parametrize(
    ("start", "time_at", "time", "serial_at", "encoding"),
    [
        (b"\x01\xf1", 22, struct.pack("<6H", 30, 15, 10, 8, 1, 2025), 42, "utf-16-le"),
        (b"\x01\xf1", 22, struct.pack(">6H", 30, 15, 10, 8, 1, 2025), 42, "utf-16-le"),
        (b"RECONYXH2\0", 62, struct.pack("<6H", 30, 15, 10, 1, 8, 2025), 126, "utf-16-le"),
        (b"RECONYXUF\0", 59, struct.pack("<5BH", 30, 15, 10, 1, 8, 2025), 75, "ascii"),
        (b"RECONYXHF4K\0", 47, struct.pack("<5BH", 30, 15, 10, 1, 8, 2025), 132, "ascii"),
    ],
)
def test_each_reconyx_gives_its_time_and_serial_number(start, time_at, time, serial_at, encoding):
    note = bytearray(200)
    for place, data in (0, start), (time_at, time), (serial_at, "HLPX00AB12345".encode(encoding)):
        note[place : place + len(data)] = data
    found = capture(None, {TAGS.MakerNote: bytes(note)})
    assert (found.taken, found.serial) == (TAKEN, "HLPX00AB12345")


@pytest.mark.parametrize("cameras", [("860000000000011", "860000000000022"), ("Oak", "Ash")])
@pytest.mark.parametrize("is_listed", [True, False])
def test_cameras_that_share_a_folder_are_told_apart_by_their_files_names(site, cameras, is_listed):
    if is_listed:
        serials = [name * name.isdigit() for name in cameras]
        site.import_deployments("deployment,site,serial\nD1,Oak,{}\nD2,Ash,{}".format(*serials))
    for day in 13, 14:
        for camera in cameras:
            site.put(f"{camera}-{day}052025100000-{day}.JPG", picture(f"{camera} {day}"))
    site.ingest()
    records = sorted(site.records(), key=lambda each: not each.file.startswith(cameras[0]))
    assert {each.captured_at for each in records} == {f"2025-05-{day}T10:00:00" for day in (13, 14)}
    if is_listed:
        assert [each.deployment for each in records] == ["D1", "D1", "D2", "D2"]
    assert len({each.event for each in records}) == (4 if is_listed or cameras[0].isdigit() else 2)


def test_an_unclear_date_follows_its_upload_or_else_the_other_names(site):
    uploaded = site.put("a/02032025_101500.jpg", picture(1))
    os.utime(uploaded, (datetime(2025, 2, 3, 11).timestamp(),) * 2)
    site.put("b/02032025_101500.jpg", picture(2))
    site.put("b/20032025_101500.jpg", picture(3))
    site.put("c/02032025_101500.jpg", picture(4))
    site.ingest()
    days = {each.file: (each.captured_at or "")[5:10] for each in site.records()}
    assert [days[f"{folder}/02032025_101500.jpg"] for folder in "abc"] == ["02-03", "03-02", ""]
