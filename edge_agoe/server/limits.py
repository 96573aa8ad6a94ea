"""How often a station or an address may call. Each replica counts for itself."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.requests import Request

from edge_agoe.server.rejections import Rejection

WRONG_TOKENS_A_MINUTE = 60
LOGINS_A_MINUTE = 10


class Rate:
    def __init__(self, a_minute: int, what: str) -> None:
        self._limit, self._what = RateLimitItemPerMinute(a_minute), what
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, who: str) -> None:
        if not self._limiter.hit(self._limit, who):
            reset = self._limiter.get_window_stats(self._limit, who).reset_time
            wait = max(1, math.ceil(reset - time.time()))
            message = f"Over {self._limit.amount} {self._what} a minute. Wait {wait} s."
            raise Rejection(429, message, {"Retry-After": str(wait)})


def address(request: Request) -> str:
    return request.client.host if request.client else ""
