"""Where and when a file with no time of its own was taken, from the files beside it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from itertools import groupby
from operator import attrgetter
from os.path import dirname, splitext
from pathlib import Path

from edge_agoe.ingest.evidence import Evidence
from edge_agoe.ingest.folders import unread_kind
from edge_agoe.records.deployment import DAY, Card
from edge_agoe.records.effort import Doubt
from edge_agoe.records.names import as_text, camera_folder
from edge_agoe.store import Store
from edge_agoe.store.cards import CardFile

Placed = list[tuple[CardFile, list[Doubt]]]  # where each may be from, if anything says so

_NUMBER = re.compile(r"\d+")


def place_timeless_files(store: Store, *, undated: bool = False) -> Placed:
    """Those that could not be read and may hold a picture, and perhaps the `undated` ones."""
    files = store.cards.files() if store.cards.any_timeless(undated=undated) else []
    neighbours = _Neighbours(store, files)
    timeless = (file for file in files if not file.day and (undated or not file.card))
    return [
        (file, neighbours.place(file)) for file in timeless if unread_kind(file.path) != "sound"
    ]


class _Neighbours:
    def __init__(self, store: Store, files: Sequence[CardFile]) -> None:
        """`files` are in order of arrival."""
        self._deployments = store.deployments.all()
        self._evidence, self._cards = Evidence(store, self._deployments), store.cards
        self._paths = {(file.card, file.path) for file in files}
        self._in_folder: dict[Path, list[CardFile]] = defaultdict(list)
        self._on_card: dict[int, list[CardFile]] = defaultdict(list)
        for _, run in groupby((file for file in files if file.card), lambda f: dirname(f.path)):
            together = list(run)
            self._in_folder[_folders(together[0])[1]] += together
        for file in (file for file in files if file.day):
            self._on_card[file.card].append(file)
        self._series, self._days = cache(self._read_series), cache(self._read_days)
        self._deployments_at = cache(self._find_deployments)

    def place(self, file: CardFile) -> list[Doubt]:
        root, folder = _folders(file)
        if cards := [file] if file.card else self._cards_of(file, self._in_folder.get(folder, [])):
            return [doubt for each in cards for doubt in self._within(file, each)]
        return [Doubt(each) for each in self._deployments_at(root, folder)]

    def _cards_of(self, failed: CardFile, read: list[CardFile]) -> list[CardFile]:
        """A file of each card that it may be on. Many cards may have come to one folder in turn."""
        place = bisect_left(read, failed.id, key=attrgetter("id"))
        earlier, later = read[max(0, place - 1) : place], read[place : place + 1]
        cards = [each for each in earlier if (each.card, failed.path) not in self._paths]
        return cards + [each for each in later if not cards or failed.path < each.path] or earlier

    def _within(self, file: CardFile, on_card: CardFile) -> list[Doubt]:
        """A camera numbers its files in order of time."""
        series = self._series(on_card.card).get(_pattern(file), [])
        place = bisect_right(series, _numbers(file), key=_numbers)
        beside = series[max(0, place - 1) : place + 1]
        if not beside or beside[0].day > beside[-1].day:
            return [self._by_file_time(file, on_card)]
        first, last = (date.fromisoformat(beside[n].day) for n in (0, -1))
        if _numbers(beside[0]) == _numbers(file):  # the clip, or the raw image, of the same trigger
            return [Doubt(beside[0].deployment, first, first)]
        days = self._days(beside[0].deployment)  # past its card's ends, as far as the next card
        if place == 0:
            first = max((day for day in days if day < first), default=date.min)
        if place == len(series):
            last = min((day for day in days if day > last), default=date.max)
        return [Doubt(each.deployment, first, last) for each in beside]

    def _by_file_time(self, file: CardFile, on_card: CardFile) -> Doubt:
        """That is the camera's own if it is so for the rest of the card. A copy may not keep it."""
        dated, day = self._on_card[on_card.card], file.modified
        ends = [(each.modified, date.fromisoformat(each.day)) for each in dated[:1] + dated[-1:]]
        is_kept = ends and all(saved and abs(saved - taken) <= DAY for saved, taken in ends)
        if day and is_kept and ends[0][1] - DAY <= day <= ends[1][1] + DAY:
            return Doubt(on_card.deployment, day - DAY, day + DAY)  # a card's times have no zone
        return Doubt(on_card.deployment)

    def _find_deployments(self, root: Path, folder: Path) -> set[int]:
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

    def _read_series(self, card: int) -> dict[str, list[CardFile]]:
        series = defaultdict(list)
        for file in sorted(self._on_card[card], key=_numbers):
            series[_pattern(file)].append(file)
        return series

    def _read_days(self, deployment: int) -> set[date]:
        return set().union(*self._cards.days(deployment))


def _folders(file: CardFile) -> tuple[Path, Path]:
    """The one that was watched, and its camera's."""
    root = Path(file.path).parents[file.depth - 1]
    return root, camera_folder(root, Path(file.path))


def _pattern(file: CardFile) -> str:
    """Stills and clips share a count where their names differ only in the suffix."""
    return _NUMBER.sub("0", splitext(file.path)[0])


def _numbers(file: CardFile) -> list[int]:
    return list(map(int, _NUMBER.findall(splitext(file.path)[0])))
