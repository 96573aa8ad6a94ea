"""How large an experiment is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The defaults fit two cores."""

    seeds: int = 3
    most_images: int = 20_000
    offline_epochs: int = 4
    rounds: int = 36
    round_size: int = 128
    steps: int = 2  # in a round, which is split among them
    camera_pixels: int = 96
    camera_memory: int = 512
    longest_search: int = 4  # moves from the first step size tried
    lasu_rounds: int = 1000
    lead_images: int = 2000  # of a folder of classes
    stored_labels: tuple[int, ...] = (200, 2000, 20_000)
    input_size: int = 0  # 0: the station's own
    fleet_stations: int = 1000
    fleet_at_once: int = 32
    tensor_bytes: int = 220_000  # each of a simulated model's 15, which makes an adapted backbone
    cuts: int = 20
    warm_events: int = 50
    survey_stations: int = 10
    station_events: int = 1000
    card_files: int = 2000
    final_frames: int = 600
    peer_sides: tuple[int, int] = 640, 1280  # the inputs of MegaDetector v1000-spruce and v5a
    full_memory: int = 2048
    round_labels: int = 16
    learning_rounds: int = 4
    gate_trials: int = 200
    answers: tuple[int, ...] = 4, 8, 12, 16, 20, 24, 32, 40
    arrivals: int = 40
    stored_images: tuple[int, int] = (10_000, 100_000)
    idle_seconds: float = 120
    page_images: int = 100_000
    every_fault: bool = True  # or else a few, by chance
    random_kills: int = 300
    soak_images: int = 40_000
    soak_card: int = 4000
    soak_mib: int = 256
    turns: int = 3  # of a timing whose median is taken


TINY = Scale(
    seeds=1,
    most_images=160,
    offline_epochs=1,
    rounds=2,
    round_size=16,
    steps=1,
    camera_pixels=32,
    longest_search=0,
    lasu_rounds=16,
    lead_images=160,
    stored_labels=(16, 160),
    input_size=32,
    fleet_stations=6,
    fleet_at_once=3,
    tensor_bytes=3000,
    warm_events=8,
    survey_stations=2,
    station_events=50,
    card_files=16,
    final_frames=2,
    peer_sides=(64, 64),
    full_memory=32,
    round_labels=4,
    learning_rounds=1,
    gate_trials=3,
    answers=(2, 4),
    arrivals=1,
    stored_images=(200, 400),
    idle_seconds=0.6,
    page_images=200,
    every_fault=False,
    random_kills=4,
    soak_images=128,
    soak_card=64,
    turns=1,
)
