import io
import json

import av
import pytest
from PIL import Image

from edge_agoe.ingest import inbox
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey.export import export
from edge_agoe.vision import clips
from tests.site import picture

CODECS = {"avi": ("mjpeg", "yuvj420p"), "mp4": ("mpeg4", "yuv420p")}


def clip(kind, seconds, made=None):
    """At ten frames a second. Each frame's grey is its number."""
    file = io.BytesIO()
    with av.open(file, "w", kind) as container:
        container.metadata.update({"creation_time": made} if made else {})
        stream = container.add_stream(CODECS[kind][0], 10)
        stream.width, stream.height, stream.pix_fmt = 96, 64, CODECS[kind][1]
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
    export(site.station, "megadetector", EVERYTHING, site.folder / "out", 30)
    _, first, _, failed = json.loads((site.folder / "out").read_text())["images"]
    assert (first["frame_rate"], first["detections"][0]["frame_number"]) == (10, 0)
    assert first["frames_processed"] == [0, 10, 20]
    assert (failed["frame_rate"], failed["frames_processed"]) == (-1, [])
    assert site.label_from(site.folder / "out").overruled == 5


def test_what_is_no_whole_clip_is_a_row_with_its_cause(site):
    site.put("cut.avi", (whole := clip("avi", 20))[: len(whole) // 2])
    site.put("cut.mp4", clip("mp4", 20)[:-2000])
    site.put("empty.mp4", b"")
    site.put("list.avi", b"#EXTM3U\n#EXTINF:1,\ncut.avi\n")
    site.ingest()
    assert ["cut short" in each.failure for each in site.records()] == [True, True, False, True]
    assert site.records()[2].failure == "The file is empty."


def test_without_the_extra_a_clip_names_it_and_is_read_once_it_is_there(site, monkeypatch):
    site.put("a.avi", clip("avi", 1))
    with monkeypatch.context() as patch:
        for module in (clips, inbox):
            patch.setattr(module, "CAN_READ_CLIPS", False)
        site.ingest()
    assert "[video]" in site.records()[0].failure
    site.ingest()
    assert [record.failure for record in site.records()] == [None]


@pytest.mark.parametrize("kind", CODECS)
def test_a_sampled_frame_can_be_read_again_for_its_crop(tmp_path, kind):
    (tmp_path / "clip").write_bytes(clip(kind, 20))
    for frame in clips.sample_clip(tmp_path / "clip")[::4]:
        again = clips.clip_frame(tmp_path / "clip", frame.number, frame.rate, 2000)
        assert again.getpixel((9, 9))[0] == pytest.approx(frame.number, abs=5)
