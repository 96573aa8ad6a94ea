import io
import json
import os
import re

import av
import pytest
from PIL import Image

from edge_agoe.vision import clips
from tests.keywords import xmp
from tests.site import picture

CODECS = {"avi": ("mjpeg", "yuvj420p"), "mp4": ("mpeg4", "yuv420p")}
OTHERS = {"asf": "wmv2", "matroska": "mpeg4", "mpegts": "mpeg2video", "mpeg": "mpeg2video"}


def clip(kind, seconds, made=None, **metadata):
    """At ten frames a second. Each frame's grey is its number."""
    file = io.BytesIO()
    with av.open(file, "w", kind, {"movflags": "use_metadata_tags"}) as container:
        container.metadata.update({"creation_time": made} if made else {}, **metadata)
        codec, pixels = CODECS.get(kind) or (OTHERS[kind], "yuv420p")
        stream = container.add_stream(codec, 10)
        stream.width, stream.height, stream.pix_fmt = 96, 64, pixels
        for number in range(round(10 * seconds)):
            frame = av.VideoFrame.from_image(Image.new("RGB", (96, 64), (number,) * 3))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


@pytest.mark.parametrize("kind", CODECS)
@pytest.mark.parametrize(
    ("seconds", "numbers"), [(0.3, [0]), (3, [0, 10, 20]), (20, range(0, 200, 20))]
)
def test_frames_are_spread_over_the_clip(tmp_path, kind, seconds, numbers):
    (tmp_path / "clip").write_bytes(clip(kind, seconds))
    frames = clips.sample_clip(tmp_path / "clip")
    assert [frame.number for frame in frames] == list(numbers)
    greys = [Image.open(io.BytesIO(f.small_copy)).getpixel((9, 9))[0] for f in frames]
    assert greys == pytest.approx(list(numbers), abs=5)


def test_a_clip_is_one_event_and_one_file(make_site):
    site = make_site(event_gap_seconds=0.5)
    site.put("a.jpg", picture(1, 0, serial="7"))
    path = site.put("b.MP4", clip("mp4", 3, "2025-01-01T00:10:00Z"))
    site.put("c.avi", clip("avi", 2))
    site.put("copy.mp4", path.read_bytes())
    site.ingest()
    assert [
        (r.file, r.event, r.camera, r.clip_frame, r.captured_at) for r in site.records()[1:]
    ] == [
        *[("b.MP4", 2, 1, 10 * n, f"2025-01-01T00:10:0{n}") for n in range(3)],
        *[("c.avi", 3, 1, 10 * n, None) for n in range(2)],
    ]
    assert (site.label(path, "fox").added, site.label("c.avi", "deer").added) == (3, 2)
    site.put("d.AVI", b"text")
    site.ingest()
    out = site.exported("megadetector")
    _, first, _, failed = json.loads(out.read_text())["images"]
    assert (first["frame_rate"], first["detections"][0]["frame_number"]) == (10, 0)
    assert first["frames_processed"] == [0, 10, 20]
    assert (failed["frame_rate"], failed["frames_processed"]) == (-1, [])
    assert site.label_from(out).overruled == 5


def test_what_is_no_whole_clip_is_a_row_with_its_cause(site):
    site.put("cut.avi", clip("avi", 20)[:300])
    site.put("cut.mp4", clip("mp4", 20)[:-2000])
    site.put("empty.mp4", b"")
    site.put("list.avi", b"#EXTM3U\n#EXTINF:1,\ncut.avi\n")
    site.ingest()
    assert ["cut short" in each.failure for each in site.records()] == [True, True, False, True]
    assert site.records()[2].failure == "The file is empty."


@pytest.mark.parametrize("kind", CODECS)
def test_a_sampled_frame_can_be_read_again_for_its_crop(tmp_path, kind):
    (tmp_path / "clip").write_bytes(clip(kind, 20))
    for frame in clips.sample_clip(tmp_path / "clip")[::4]:
        again = clips.clip_frame(tmp_path / "clip", frame.number, frame.rate, 2000)
        assert again.getpixel((9, 9))[0] == pytest.approx(frame.number, abs=5)


def frame_starts(avi):
    return [found.start() for found in re.finditer(b"\xff\xd8", avi)]


def numbers_in(tmp_path, data):
    (tmp_path / "clip").write_bytes(data)
    return [frame.number for frame in clips.sample_clip(tmp_path / "clip")]


def test_a_clip_that_is_cut_short_or_has_a_bad_frame_gives_its_good_ones(tmp_path):
    whole = clip("avi", 6)
    starts = frame_starts(whole)
    cut = numbers_in(tmp_path, whole[: starts[50] - 8])
    assert len(cut) >= 4
    assert 39 <= max(cut) < 50
    bad = whole[: starts[20]] + bytes(starts[21] - 8 - starts[20]) + whole[starts[21] - 8 :]
    assert numbers_in(tmp_path, bad) == [0, 10, 21, 30, 40, 50]


def test_a_copy_that_stalled_and_went_on_is_one_clip(site):
    whole = clip("avi", 6)
    for size in (frame_starts(whole)[30] - 8, len(whole)):
        path = site.put("a.avi", whole[:size])
        site.ingest()
    assert [each.clip_frame for each in site.records()][-3:] == [30, 40, 50]
    assert {each.event for each in site.records()} == {1}
    assert site.label(path, "fox").added == len(site.records())


@pytest.mark.parametrize("kind", OTHERS)
def test_other_containers_are_read(tmp_path, kind):
    numbers = numbers_in(tmp_path, clip(kind, 5))
    assert len(numbers) >= 3
    assert numbers[-1] >= 25


def test_any_other_media_file_is_read_or_named(site):
    site.put("a.ASF", clip("asf", 1))
    for name in ("b.HEIC", "c.cr2", "d.WAV", "notes.txt"):
        site.put(name, b"bytes")
    site.ingest()
    causes = {each.file: each.failure and each.failure.split(".")[0] for each in site.records()}
    assert causes == {
        "a.ASF": None,
        "b.HEIC": "The station does not read HEIF, AVIF, JPEG XL or GIF images",
        "c.cr2": "The station does not read raw images",
        "d.WAV": "The station does not read sound",
    }


@pytest.mark.parametrize("made", ["2025-01-01T00:00:00Z", None], ids=["dated", "by its file"])
def test_a_clip_and_then_a_photo_are_one_camera_and_one_event(site, made):
    os.utime(site.put("a.mp4", clip("mp4", 2, made)), (0, 1735689600))
    site.put("b.jpg", picture(1, 5, serial="7"))
    site.put("c.jpg", picture(2, 6, serial="8"))
    site.ingest()
    assert [(each.camera, each.event) for each in site.records()] == [(1, 1)] * 3 + [(2, 2)]


UTC = "2025-08-01T08:15:00Z"


@pytest.mark.parametrize(
    ("name", "made", "metadata", "source"),
    [
        ("a.avi", None, {"date": "2025-08-01 10:15:00"}, "exif"),
        ("a.avi", None, {"date": "Fri Aug  1 10:15:00 2025"}, "exif"),
        ("a.mp4", UTC, {"com.apple.quicktime.creationdate": "2025-08-01T10:15:00+0200"}, "exif"),
        ("a.mp4", UTC, {"date": "2025-08-01T10:15:00+02:00"}, "exif"),
        ("a.mp4", UTC, {"com.samsung.android.utc_offset": "+0200"}, "exif"),
        ("CAM7_20250801_101500.avi", None, {"date": "2025"}, "name"),
        ("861234567890123-2025-08-01 10.15.00.jpg", None, {}, "name"),
        ("20250801101500123.jpg", None, {}, "name"),
    ],
)
def test_the_local_time_is_found_with_its_source(site, name, made, metadata, source):
    site.put(name, picture(1) if name.endswith("jpg") else clip(name[-3:], 1, made, **metadata))
    site.ingest()
    assert [(r.captured_at, r.time_source) for r in site.records()] == [
        ("2025-08-01T10:15:00", source)
    ]


def test_keywords_inside_a_clip_are_read_as_a_photos_are(site):
    box = b"uuid" + bytes.fromhex("BE7ACFCB97A942E89C71999491E3AFAC")
    box += xmp("lr:hierarchicalSubject", "Species|stoat")
    path = site.put("a.mp4", clip("mp4", 2) + (len(box) + 4).to_bytes(4, "big") + box)
    site.run("watch", site.inbox, "--once")
    assert {(each.label, each.label_source) for each in site.records()} == {("stoat", "machine")}
    site.run("label", "--from", path, "--vouch")
    assert {each.label_source for each in site.records()} == {"ranger"}
