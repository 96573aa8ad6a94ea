"""The wait before another try, which doubles with each failure."""


class Backoff:
    def __init__(self, first_seconds: float, longest_seconds: float) -> None:
        self.first = self._seconds = first_seconds
        self._longest = longest_seconds

    def next(self) -> float:
        seconds, self._seconds = self._seconds, min(2 * self._seconds, self._longest)
        return seconds

    def reset(self) -> None:
        self._seconds = self.first
