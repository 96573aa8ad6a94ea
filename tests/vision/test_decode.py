import io
import struct
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from edge_agoe.vision.decode import Frame, Unreadable, decode, model_input
from tests.site import picture

ORANGE = (200, 120, 40)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def seen(data):
    return Image.open(io.BytesIO(decode(data).small_copy))


def flat(mode="RGB", colour=ORANGE, size=(40, 30)):
    return Image.new(mode, size, colour)


def with_detail(**tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in tags.items()}
    return saved(flat(), "JPEG", exif=exif)


KINDS = {
    "jpeg": (saved(flat(), "JPEG"), ORANGE),
    "progressive": (saved(flat(), "JPEG", progressive=True), ORANGE),
    "padded": (saved(flat(), "JPEG") + bytes(999), ORANGE),
    "mpo": (saved(flat(), "MPO", save_all=True, append_images=[flat(colour="blue")]), ORANGE),
    "cmyk": (saved(flat().convert("CMYK"), "JPEG"), ORANGE),
    "grey": (saved(flat("L", 90), "JPEG"), (90, 90, 90)),
    "tiff": (saved(flat(), "TIFF"), ORANGE),
    "webp": (saved(flat(), "WEBP", lossless=True), ORANGE),
    "palette": (saved(flat().quantize(), "PNG"), ORANGE),
    "opaque": (saved(flat("RGBA", (*ORANGE, 255)), "PNG"), ORANGE),
    "transparent": (saved(flat("RGBA", (*ORANGE, 0)), "PNG"), (255, 255, 255)),
    "16-bit png": (saved(flat("I;16", 90 * 257), "PNG"), (90, 90, 90)),
    "16-bit tiff": (saved(flat("I;16B", 90 * 257), "TIFF"), (90, 90, 90)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_file_becomes_the_picture_that_a_person_sees(kind):
    data, colour = KINDS[kind]
    pixels = model_input(decode(data).small_copy, 32)
    assert pixels.shape == (3, 32, 32)
    np.testing.assert_allclose(pixels.mean(axis=(1, 2)) * 255, colour, atol=4)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_turned_image_is_set_upright(format):
    upright = flat(colour="black", size=(60, 40))
    upright.paste("white", (0, 0, 30, 20))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = saved(upright.rotate(90, expand=True), format, exif=exif)
    assert (decode(data).width, decode(data).height) == seen(data).size == (60, 40)
    assert seen(data).getpixel((10, 10))[0] > 240
    assert seen(data).getpixel((50, 10))[0] < 15
    assert not seen(data).getexif()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_would(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(Image.open(io.BytesIO(picture(1))), "PNG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert (decode(data).width, decode(data).height) == expected.size
    assert np.abs(np.asarray(seen(data), dtype=int) - np.asarray(expected)).mean() < 3


@given(st.lists(st.tuples(st.integers(6, 90), st.integers(0, 255)), min_size=1, max_size=6))
def test_damaged_metadata_does_not_spoil_a_whole_picture(edits):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:05:06 07:08:09"}
    damaged = bytearray(exif.tobytes())
    for place, value in edits:
        damaged[place % len(damaged)] = value
    assert isinstance(decode(saved(flat(), "JPEG", exif=bytes(damaged))), Frame)


def test_a_large_jpeg_is_decoded_at_a_reduced_size(monkeypatch):
    decoded_sizes, load = set(), JpegImagePlugin.JpegImageFile.load
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile,
        "load",
        lambda image: decoded_sizes.add(image.size) or load(image),
    )
    frame = decode(picture(1, size=(2048, 1536)))
    assert (frame.width, frame.height) == (2048, 1536)
    assert decoded_sizes == {(512, 384)}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"not a picture", "Not a JPEG"),
        (picture(1)[:-200], "cut short"),
        (picture(1)[:-200] + bytes(5000), "cut short"),
        (picture(1, format="PNG")[:-200], "cut short"),
    ],
    ids=["empty", "text", "truncated", "preallocated", "png"],
)
def test_a_bad_file_gives_its_cause(data, cause):
    assert cause in decode(data).cause


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "BMP"])
def test_no_format_cut_short_is_passed_off_as_whole(format):
    data = saved(Image.open(io.BytesIO(picture(1))), format)
    for tenths in range(1, 10):
        assert isinstance(decode(data[: len(data) * tenths // 10]), Unreadable)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("restarts", [0, 1])
def test_a_jpeg_that_was_closed_early_is_told_from_a_grey_one(mode, restarts):
    noise = np.random.default_rng(0).integers(0, 256, (960, 640, 3), dtype=np.uint8)
    whole = saved(Image.fromarray(noise).convert(mode), "JPEG", restart_marker_rows=restarts)
    nearly, half = (whole[: int(len(whole) * share)] + whole[-2:] for share in (0.99, 0.5))
    assert "missing" in decode(half).cause
    assert isinstance(decode(nearly), Frame)
    noise[480:] = 128
    for options in ({"restart_marker_rows": restarts}, {"progressive": True}):
        grey = saved(Image.fromarray(noise).convert(mode), "JPEG", **options)
        assert isinstance(decode(grey), Frame)


@pytest.mark.parametrize(("pillows", "cause"), [(None, "200 megapixels"), (10**6, "exceeds limit")])
def test_too_many_pixels_are_refused_from_the_header(monkeypatch, pillows, cause):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows)
    data = bytearray(picture(1))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 15_000, 15_000)
    assert cause in decode(bytes(data)).cause


def test_importing_it_leaves_pillows_limit_and_warnings_to_the_host_program():
    program = (
        "import warnings, numpy, PIL.Image as image\n"
        "before = image.MAX_IMAGE_PIXELS, list(warnings.filters)\n"
        "import edge_agoe.models.classifier, edge_agoe.vision.decode\n"
        "print(before == (image.MAX_IMAGE_PIXELS, warnings.filters))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"True\n"


@given(
    format=st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP"]),
    edits=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_damaged_bytes_never_raise(format, edits):
    data = bytearray(picture(1, seconds=0, format=format))
    for place, value in edits:
        data[place % len(data)] = value
    assert isinstance(decode(bytes(data)), Frame | Unreadable)


@pytest.mark.parametrize(
    ("written", "taken"),
    [
        ("2024:05:06 07:08:09", datetime(2024, 5, 6, 7, 8, 9)),
        ("2024-05-06T07:08:09\0\0", datetime(2024, 5, 6, 7, 8, 9)),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_capture_times(written, taken):
    assert decode(with_detail(DateTimeOriginal=written)).capture.taken == taken


def test_a_hyperfire_is_dated_and_named_by_its_maker_note():
    words = struct.pack("<21H", 0xF101, *[0] * 10, 9, 8, 7, 5, 6, 2024, *[0] * 4)
    capture = decode(with_detail(MakerNote=words + "H500\0".encode("utf-16-le"))).capture
    assert (capture.taken, capture.body) == (datetime(2024, 5, 6, 7, 8, 9), "H500")


def test_files_as_real_cameras_wrote_them(data):
    frames = {path.stem: decode(path.read_bytes()) for path in (data / "cameras").iterdir()}
    assert "cut short" in frames.pop("african_elephants_truncated_file").cause
    assert all(isinstance(frame, Frame) for frame in frames.values())
    assert frames["reconyx_hc500"].capture.taken == datetime(2020, 3, 16, 10)
    plain, turned = (
        model_input(frames[name].small_copy, 64)
        for name in ("african_elephants", "african_elephants_with_exif_orientation")
    )
    assert np.abs(plain - turned).mean() < 0.01


def tagged(*entries):
    """A JPEG whose first directory has these tags, types and values, right or wrong."""
    start, directory, values = 8 + 2 + 12 * len(entries) + 4, b"", b""
    for tag, kind, value in entries:
        place = value if len(value) <= 4 else struct.pack("<I", start + len(values))
        directory += struct.pack("<HHI4s", tag, kind, len(value), place)
        values += value
    file = io.BytesIO()
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4) + values
    Image.new("RGB", (32, 24)).save(file, "JPEG", exif=exif)
    return file.getvalue()


def test_a_malformed_orientation_does_not_cost_the_date():
    frame = decode(tagged((0x112, 2, b"top\0"), (0x132, 2, b"2025:03:01 14:30:00\0")))
    assert (frame.capture.taken, frame.width) == (datetime(2025, 3, 1, 14, 30), 32)


@pytest.mark.parametrize("year", [b"0001", b"9999"])
def test_a_year_that_no_clock_shows_is_no_date(year):
    assert decode(tagged((0x132, 2, year + b":12:31 23:59:59\0"))).capture.taken is None
