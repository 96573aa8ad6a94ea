"""Where and when a file with no time of its own was taken, from the files beside it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import date
from operator import attrgetter
from pathlib import Path

from edge_agoe.ingest.evidence import Evidence
from edge_agoe.records.deployment import Card
from edge_agoe.records.effort import Doubt
from edge_agoe.records.names import as_text, camera_folder
from edge_agoe.store import Store
from edge_agoe.store.cards import CardFile

_NUMBER = re.compile(r"\d+")


def place_timeless_files(store: Store) -> list[tuple[CardFile, list[Doubt]]]:
    """Each that failed or is undated, with where it may be from. Nothing may say where."""
    files = store.cards.files() if store.cards.any_timeless() else []
    neighbours = _Neighbours(store, files)
    return [(file, neighbours.place(file)) for file in files if not file.taken]


class _Neighbours:
    def __init__(self, store: Store, files: list[CardFile]) -> None:
        """`files` are in order of arrival."""
        self._deployments = store.deployments.all()
        self._evidence = Evidence(store, self._deployments)
        self._paths = {(file.card, file.path) for file in files}
        self._in_folder: dict[Path, list[CardFile]] = defaultdict(list)
        self._series: dict[tuple[int, str], list[CardFile]] = defaultdict(list)
        self._times: dict[int, list[str]] = defaultdict(list)
        for file in (file for file in files if file.card):
            self._in_folder[camera_folder(file.root, file.path)].append(file)
        for file in sorted((file for file in files if file.taken), key=_numbers):
            self._series[file.card, _pattern(file)].append(file)
            self._times[file.deployment].append(file.taken)
        for times in self._times.values():
            times.sort()

    def place(self, file: CardFile) -> list[Doubt]:
        folder = camera_folder(file.root, file.path)
        if cards := [file] if file.card else self._cards_of(file, self._in_folder.get(folder, [])):
            return [doubt for each in cards for doubt in self._within(file, each)]
        return [Doubt(each) for each in self._deployments_at(file.root, folder)]

    def _cards_of(self, failed: CardFile, read: list[CardFile]) -> list[CardFile]:
        """A file of each card that it may be on. Many cards may have come to one folder in turn."""
        place = bisect_left(read, failed.id, key=attrgetter("id"))
        earlier, later = read[:place][-1:], read[place : place + 1]
        cards = [each for each in earlier if (each.card, failed.path) not in self._paths]
        return cards + [each for each in later if not cards or failed.path < each.path] or earlier

    def _within(self, file: CardFile, on_card: CardFile) -> list[Doubt]:
        """A camera numbers its files in order of time."""
        series = self._series.get((on_card.card, _pattern(file)), [])
        place = bisect_right(series, _numbers(file), key=_numbers)
        beside = series[max(0, place - 1) : place + 1]
        if not beside or beside[0].taken > beside[-1].taken:
            return [Doubt(each.deployment) for each in beside or [on_card]]
        first, last = beside[0].taken, beside[-1].taken
        times = self._times[beside[0].deployment]  # past its card's ends, up to the next card
        if place == 0:
            first = times[n - 1] if (n := bisect_left(times, first)) else date.min.isoformat()
        if place == len(series):
            last = times[n] if (n := bisect_right(times, last)) < len(times) else str(date.max)
        days = date.fromisoformat(first[:10]), date.fromisoformat(last[:10])
        return [Doubt(each.deployment, *days) for each in beside]

    def _deployments_at(self, root: Path, folder: Path) -> set[int]:
        """For a folder in which nothing was read: the one that it names, or the camera's around."""
        card = Card(0, as_text(root), as_text(folder), None)
        if named := self._evidence.choose(card, None, lambda _: None):
            return {named.id}
        for above in (each for each in (folder, *folder.parents) if each.is_relative_to(root)):
            near = [files for at, files in self._in_folder.items() if at.is_relative_to(above)]
            if found := {each.deployment for files in near for each in (files[0], files[-1])}:
                cameras = {self._deployments[each].camera for each in found}
                return found if len(cameras) == 1 else set()
        return set()


def _pattern(file: CardFile) -> str:
    """Stills and clips share a count where their names differ only in the suffix."""
    return _NUMBER.sub("0", str(file.path.with_suffix("")))


def _numbers(file: CardFile) -> list[int]:
    return list(map(int, _NUMBER.findall(str(file.path.with_suffix("")))))
