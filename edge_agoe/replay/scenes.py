"""Synthetic camera-trap scenes, for the demo and the tests. They prove nothing about wildlife."""

import csv
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

from PIL import ExifTags, Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter

from edge_agoe.records.kinds import ANIMAL, EMPTY

SIZE = (320, 240)
BURST = 4

# Coat, then body width, body height, leg length and tail length in pixels.
_ANIMALS = {
    "deer": ((170, 125, 75), 80, 36, 50, 6),
    "boar": ((45, 38, 35), 90, 54, 14, 10),
    "fox": ((215, 95, 25), 60, 22, 16, 42),
    "badger": ((200, 200, 205), 64, 28, 7, 12),
}


def write_scenes(folder: Path, events: int, seed: int = 0) -> None:
    """Write dated bursts from one imaginary camera, with `labels.csv` and `boxes.json`.

    Spring turns to autumn, some events are at night, and the last species comes only late.
    """
    folder.mkdir(parents=True, exist_ok=True)
    chance, names = random.Random(seed), [EMPTY, *_ANIMALS]
    rows, boxes = [("file", "species")], {}
    for event in range(events):
        season = event / events
        species = chance.choice(names if season > 0.4 else names[:-1])
        night = chance.random() < 0.25
        start = datetime(2025, 3, 1, 2 if night else 14) + timedelta(days=event)
        x, y = chance.uniform(70, 190), chance.uniform(125, 170)
        for shot in range(BURST):
            image, name = _site(season), f"SYNTHETIC_{len(rows):04}.JPG"
            if species != EMPTY:
                _draw_animal(ImageDraw.Draw(image), species, x + 18 * shot, y)
                boxes[name] = ImageChops.difference(image, _site(season)).getbbox()
            image = ImageEnhance.Color(image).enhance(0 if night else 1)
            image = ImageEnhance.Brightness(image).enhance(chance.uniform(0.8, 1.1) - 0.25 * night)
            exif = Image.Exif()
            exif[ExifTags.Base.Make] = "Synthetic"
            taken = f"{start + timedelta(seconds=shot):%Y:%m:%d %H:%M:%S}"
            exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
            image.filter(ImageFilter.GaussianBlur(0.7)).save(folder / name, exif=exif)
            rows.append((name, species))
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    coco = {
        "images": [{"id": n, "file_name": n, "width": SIZE[0], "height": SIZE[1]} for n in boxes],
        "categories": [{"id": 1, "name": ANIMAL}],
        "annotations": [
            {"image_id": name, "category_id": 1, "bbox": [b[0], b[1], b[2] - b[0], b[3] - b[1]]}
            for name, b in boxes.items()
            if b
        ],
    }
    (folder / "boxes.json").write_text(json.dumps(coco), encoding="utf-8")


def _site(season: float) -> Image.Image:
    fixed, (width, height) = random.Random(0), SIZE
    image = Image.new("RGB", SIZE, (150, 180, 205))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 80, width, height), fill=(int(70 + 70 * season), 120, 55))
    for _ in range(7):
        x = fixed.randrange(width)
        draw.rectangle((x, 0, x + fixed.randint(6, 14), fixed.randint(90, 115)), fill=(80, 62, 45))
    for _ in range(250):
        x, y = fixed.randrange(width), fixed.randrange(90, height)
        green = (int(45 + 80 * season), fixed.randint(85, 150), 40)
        draw.line((x, y, x + fixed.randint(-3, 3), y - 9), fill=green)
    return image


def _draw_animal(draw: ImageDraw.ImageDraw, species: str, x: float, y: float) -> None:
    coat, width, height, legs, tail = _ANIMALS[species]
    left, right = x - width / 2, x + width / 2
    draw.ellipse((left, y - height / 2, right, y + height / 2), fill=coat)
    draw.ellipse((right - 10, y - legs / 2 - 16, right + 18, y - legs / 2 + 6), fill=coat)
    draw.line((left + 4, y, left - tail, y - tail / 4), fill=coat, width=3 + tail // 5)
    for leg in (left + 10, left + 20, right - 20, right - 10):
        draw.line((leg, y, leg, y + height / 2 + legs), fill=coat, width=5)
