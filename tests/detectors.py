"""A real ONNX detector that finds what is colourful, and grey scenes with colourful animals."""

import io
import random
from datetime import datetime, timedelta
from functools import cache

import onnx
import torch
from PIL import ExifTags, Image, ImageDraw

from edge_agoe.models.conversion import export

SIDE = 128
LEFT, RIGHT = (0.1, 0.4, 0.25, 0.3), (0.6, 0.3, 0.3, 0.35)
PERSON = "blue"


class Colourful(torch.nn.Module):
    """One box for each half of the input. What is blue is a person."""

    def __init__(self, layout, score):
        super().__init__()
        self.layout, self.score = layout, score

    def forward(self, pixels):
        rows = torch.stack([self.half_of(pixels[0], start) for start in (0, SIDE // 2)])
        starts, ends, scores = rows[:, :2], rows[:, 2:4], rows[:, 4:]
        centred = [(starts + ends) / 2, ends - starts]
        if self.layout == "v5":
            return torch.cat([*centred, torch.ones(2, 1), scores], 1)[None]
        if self.layout == "v8":
            return torch.cat([*centred, scores], 1).T[None]
        if self.layout == "rtdetr-7":
            return torch.cat([torch.cat(centred, 1).clamp(min=0.01) / SIDE, scores], 1)[None]
        best = scores.amax(1, keepdim=True), scores.argmax(1, keepdim=True).float()
        if self.layout == "rtdetr":
            return torch.cat([torch.cat(centred, 1).clamp(min=0.01) / SIDE, *best], 1)[None]
        return torch.cat([starts, ends, *best], 1)[None]

    def half_of(self, pixels, start):
        half = pixels[:, :, start : start + SIDE // 2]
        mask = (half.amax(0) - half.amin(0) > 0.3).float()
        edges = []
        for seen, offset in ((mask.amax(0), start), (mask.amax(1), 0)):
            places = torch.arange(int(seen.shape[0])) + offset
            edges.append((SIDE - ((SIDE - places) * seen).amax(), ((places + 1) * seen).amax()))
        (left, right), (top, bottom) = edges
        score, blue = self.score * mask.amax(), ((half[2] - half[0]) * mask).sum() > mask.sum() / 2
        kinds = score * (1 - blue.float()), score * blue.float(), score * 0
        return torch.stack([left, top, right, bottom, *kinds])


@cache
def detector_file(layout="v8", score=0.9, names=None):
    model = onnx.load_from_string(export(Colourful(layout, score), (1, 3, SIDE, SIDE), "output0"))
    onnx.helper.set_model_props(model, {"names": names} if names else {})
    return model.SerializeToString()


def scene(seconds, *things, size=(256, 192), orientation=1):
    """One fixed view. Each thing is a colour and a box, and has spots unless it is given a look."""
    ground = Image.frombytes("L", (32, 24), random.Random(0).randbytes(768)).point(lambda v: v // 3)
    image = ground.point(lambda v: v + 80).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    for colour, (x, y, width, height), *look in things:
        left, top = round(x * size[0]), round(y * size[1])
        coat = Image.new("RGB", (60, 60), colour)
        spots = random.Random(str(look or (seconds, colour)))
        for _ in range(14):
            across, down = spots.randrange(4, 46), spots.randrange(4, 46)
            shade = spots.choice(["black", "white"])
            ImageDraw.Draw(coat).ellipse((across, down, across + 9, down + 9), shade)
        image.paste(coat.resize((round(width * size[0]), round(height * size[1]))), (left, top))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if seconds is not None:
        taken = datetime(2025, 1, 1) + timedelta(seconds=seconds)
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}"}
    file = io.BytesIO()
    stored = image.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else image
    stored.save(file, "JPEG", quality=92, exif=exif)
    return file.getvalue()


def see(site, *frames):
    """Each frame is the arguments of `scene`. Returns their records, as at arrival."""
    paths = [site.put(f"{frame[0]:08}.jpg", scene(*frame)) for frame in frames]
    site.ingest(paths)
    return [site.store.records.get(site.store.files.at(path).image) for path in paths]


def teach(site, colours=("red", "yellow"), events=6):
    """So many events of each colour of animal, and of none. They take the first days."""
    rows = []
    for number, colour in enumerate([*colours, None] * events):
        places = [(LEFT, RIGHT)[(number // 3 + shot) % 2] for shot in range(2)]
        frames = [
            (3600 * number + n, *[(colour, at)] * bool(colour)) for n, at in enumerate(places)
        ]
        rows += [(r.file, f"{colour} deer" if colour else "empty") for r in see(site, *frames)]
    site.label_rows(rows)


def said(records):
    return [record.prediction and record.prediction.species for record in records]
