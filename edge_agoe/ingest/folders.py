"""Finding image files in folders: once, or again and again at a cost that does not grow."""

import logging
import os
import re
import stat
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 * 2**20
MAX_CLIP_BYTES = 4 * 2**30  # the most that a FAT card can hold in one file
MAX_DEPTH = 100
RECHECKED_A_SCAN = 256
# FAT keeps times to two seconds, so a folder can change again and keep a time that recent.
_CLOCK_GRAIN_SECONDS = 3

# An FTP server adds .1 to a name that it already holds.
_IMAGE_NAME = re.compile(r".+\.(jpe?g|jfif|mpo|png|tiff?|webp|bmp)(\.\d+)?", re.I | re.S)
_CLIP_NAME = re.compile(
    r".+\.(avi|tlv|mp4|m4v|mov|3gp|asf|wmv|mkv|webm|mts|m2ts|mpe?g)(\.\d+)?", re.I | re.S
)
# Each is recorded as a failure, so that nobody takes a card for read while it holds these.
_UNREAD = {
    "HEIF, AVIF, JPEG XL or GIF images. Convert it to JPEG": "heic heif hif avif jxl jp2 gif",
    "raw images. Convert it to JPEG": "cr2 cr3 crw nef nrw arw dng orf raf rw2 pef srw raw",
    "this kind of video. Convert it to MP4": "h264 264 h265 hevc mjpg mjpeg flv ogv dav mlt vob",
    "sound": "wav mp3 flac m4a aac ogg wma",
}
_UNREAD_KINDS = {suffix: kind for kind, suffixes in _UNREAD.items() for suffix in suffixes.split()}
_SYSTEM_FILES = {
    *("system volume information", "$recycle.bin", "recycler"),
    *("__macosx", "@eadir", "lost+found", "lost.dir"),
}


def is_image_name(name: str) -> bool:
    """Of a still, a clip or any other media file."""
    return is_still_name(name) or is_clip_name(name) or unread_kind(name) is not None


def is_still_name(name: str) -> bool:
    return _IMAGE_NAME.fullmatch(name) is not None


def unread_kind(name: str) -> str | None:
    return _UNREAD_KINDS.get(os.path.splitext(name)[1][1:].lower())


def is_clip_name(name: str) -> bool:
    return _CLIP_NAME.fullmatch(name) is not None


def size_limit(name: str) -> int:
    return MAX_CLIP_BYTES if is_clip_name(name) else MAX_FILE_BYTES


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def image_files(top: Path) -> Iterator[Path]:
    """Every image file at or under `top`. Links are followed, but only once.

    A folder's own files come first, in name order, and then its folders, likewise.
    """
    if os.path.isdir(top):
        return Scanner(lambda _: False).scan([top])
    return iter([top] if is_image_name(top.name) else [])


@dataclass(frozen=True)
class _Listing:
    identity: tuple[int, int]
    times: tuple[int, int] | None  # None unless there was nothing left to do in the folder
    folders: Sequence[str]
    done: "array[int]"  # a hash of each finished file's name and inode, in order


class Scanner:
    """A scan passes over folders that have not changed, and files that were done the last time.

    That would miss a file rewritten in place, or a file system that keeps no times for folders. So
    each scan also forgets a few hundred files, in turn, and looks at them afresh.
    """

    def __init__(self, is_done: Callable[[Path], bool]) -> None:
        self._is_done = is_done
        self._listings: dict[Path, _Listing] = {}  # in the order in which to forget them
        self._credit = 0
        self._warned: set[Path] = set()

    def forget_all(self) -> None:
        self._listings.clear()
        self._warned.clear()

    def scan(self, tops: Sequence[Path]) -> Iterator[Path]:
        """Yields each file that it looks at, after `is_done` has been asked about it."""
        self._forget_some()
        stack, visited = [(top, 0) for top in reversed(tops)], set()
        while stack:
            folder, depth = stack.pop()
            if depth > MAX_DEPTH:
                self._warn_once(folder, f"It is over the limit of {MAX_DEPTH} folders deep")
                continue
            try:
                status = folder.stat()
            except OSError:
                continue
            identity = status.st_dev, status.st_ino
            if stat.S_ISDIR(status.st_mode) and identity not in visited:
                visited.add(identity)
                listing = self._listings.get(folder)
                if listing and listing.identity != identity:
                    listing = None
                if not listing or listing.times != (status.st_mtime_ns, status.st_ctime_ns):
                    listing = yield from self._list(folder, status, listing.done if listing else ())
                if listing:
                    stack.extend((folder / name, depth + 1) for name in reversed(listing.folders))

    def _list(
        self, folder: Path, status: os.stat_result, known: Sequence[int]
    ) -> Generator[Path, None, _Listing | None]:
        settled = abs(time.time() - status.st_ctime) > _CLOCK_GRAIN_SECONDS
        folders, done, others = [], array("q"), {}
        try:
            with os.scandir(folder) as entries:
                for entry in (entry for entry in entries if not is_system_file(entry.name)):
                    if _may_be_folder(entry):
                        folders.append(entry.name)
                    elif is_image_name(entry.name):
                        key = hash((entry.name, entry.inode()))
                        place = bisect_left(known, key)
                        if place < len(known) and known[place] == key:
                            done.append(key)
                        else:
                            others[entry.name] = key
        except OSError as error:
            self._warn_once(folder, error.strerror)
            return None
        for name in sorted(others):
            if self._is_done(path := folder / name):
                done.append(others[name])
            else:
                settled = False
            yield path
        times = (status.st_mtime_ns, status.st_ctime_ns) if settled else None
        identity, done = (status.st_dev, status.st_ino), array("q", sorted(done))
        self._listings[folder] = _Listing(identity, times, sorted(folders), done)
        return self._listings[folder]

    def _warn_once(self, folder: Path, cause: str | None) -> None:
        """Once, or a scan every half minute would fill the log."""
        if folder not in self._warned:
            log.warning("Cannot look into %s: %s.", folder, cause)
        self._warned.add(folder)

    def _forget_some(self) -> None:
        self._credit += RECHECKED_A_SCAN
        for folder, listing in list(self._listings.items()):
            if len(listing.done) >= self._credit:
                return
            self._credit -= len(listing.done) + 1
            del self._listings[folder]
        self._credit = 0


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    """A link can come to lead to a folder, as when a card is mounted, with no change here."""
    if entry.is_symlink():
        return not is_image_name(entry.name) or os.path.isdir(entry)
    return entry.is_dir()
