"""HTTP to the server, over a link that is slow and breaks."""

import json
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import httpx
from pydantic import ValidationError

from edge_agoe.backoff import Backoff
from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import MAX_BODY_BYTES, MAX_TEXT, File, Progress
from edge_agoe.protocol.loopback import is_loopback
from edge_agoe.protocol.signing import SIGNATURE_HEADER, Signed, Token
from edge_agoe.records.names import printable
from edge_agoe.station.link import Link

SMALLEST_PIECE = 8 * 2**10
LARGEST_PIECE = 256 * 2**10
# A cut loses the piece that is on its way. So a piece is this share of all since the last cut.
PIECE_SHARE = 1 / 8

GREETING_PATIENCE_SECONDS = 3.0
PATIENCE_SECONDS = 30.0
_SLOWEST_BYTES_A_SECOND = 1000
_LONGEST_RETRY_AFTER = 60

Result = TypeVar("Result")


class LinkDown(Refusal):
    """Nothing was refused, and a later try may work."""


@dataclass
class _Busy(Exception):
    cause: str
    seconds: float


class Client:
    """Every request can be repeated. Redirects are not followed, so the token stays put."""

    def __init__(self, link: Link, transport: httpx.BaseTransport | None = None) -> None:
        self._url = _checked_url(link)
        try:
            trust = ssl.create_default_context(cadata=link.authority) if link.authority else True
        except ssl.SSLError as error:
            raise Refusal("The file given to --ca holds no PEM certificate.") from error
        self._client = httpx.Client(
            base_url=self._url,
            headers={
                "Authorization": f"Bearer {Token.parse(link.token).text}",
                "Accept-Encoding": "identity",
            },
            verify=trust,
            # A proxy from the environment would see a token that TLS does not cover.
            trust_env=self._url.scheme == "https",
            transport=transport,
        )
        self._since_cut = 0

    def close(self) -> None:
        self._client.close()

    def greet(self) -> Signed:
        return self._retried(lambda: self._request("GET", "v1/reply"), GREETING_PATIENCE_SECONDS)

    def report(self, report: Signed) -> Signed:
        headers = {SIGNATURE_HEADER: report.signature, "Content-Type": "application/json"}
        return self._retried(lambda: self._request("POST", "v1/reports", report.body, headers))

    def upload(self, file: File, data: bytes, held: int) -> None:
        def send_piece() -> int:
            piece = data[held : held + self._piece()]
            answer = self._request("PUT", f"v1/files/{file.sha256}?offset={held}", piece)
            with suppress(ValidationError):
                if (now_held := Progress.model_validate_json(answer.body).held) != held:
                    return now_held
            raise self._not_our_server()

        while held < file.size:
            held = self._retried(send_piece)

    def download(self, file: File, held: int) -> Iterator[bytes]:
        """The rest of the file, in pieces."""

        def fetch_piece() -> bytes:
            length = min(self._piece(), file.size - held)
            answer = self._request("GET", f"v1/files/{file.sha256}?offset={held}&length={length}")
            if len(answer.body) != length:
                raise self._not_our_server()
            return answer.body

        while held < file.size:
            piece = self._retried(fetch_piece)
            held += len(piece)
            yield piece

    def _piece(self) -> int:
        return min(max(int(self._since_cut * PIECE_SHARE), SMALLEST_PIECE), LARGEST_PIECE)

    def _retried(self, attempt: Callable[[], Result], patience: float | None = None) -> Result:
        backoff, deadline = Backoff(0.1, 5), None
        while True:
            try:
                return attempt()
            except httpx.TransportError as error:
                cause, asked = str(error) or type(error).__name__, 0.0
                self._since_cut = 0
            except _Busy as busy:
                cause, asked = busy.cause, busy.seconds
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                raise Refusal(
                    f"The certificate of {self._url} is not trusted: {cause}. Check the address "
                    "and this device's clock, or give the authority's certificate with --ca."
                )
            deadline = deadline or time.monotonic() + (patience or PATIENCE_SECONDS)
            if time.monotonic() >= deadline:
                raise LinkDown(
                    f"Cannot reach {self._url}: {cause.rstrip('.')}. Nothing is lost, and the "
                    "next sync goes on from here."
                )
            time.sleep(max(backoff.next(), asked))

    def _request(
        self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> Signed:
        # The socket takes a whole piece at once, and the answer waits until that has drained.
        timeout = 20 + len(body) / _SLOWEST_BYTES_A_SECOND
        answer = bytearray()
        with self._client.stream(
            method, path, content=body, headers=headers, timeout=timeout
        ) as response:
            for chunk in response.iter_raw():
                answer += chunk
                if len(answer) > MAX_BODY_BYTES:
                    raise self._not_our_server()
        if response.is_success:
            self._since_cut += len(body) + len(answer)
            return Signed(bytes(answer), response.headers.get(SIGNATURE_HEADER, ""))
        status, detail = f"{response.status_code} {response.reason_phrase}", _detail(answer)
        if response.is_server_error or response.status_code in (408, 429):
            wait = response.headers.get("Retry-After", "")
            seconds = min(float(wait), _LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
            raise _Busy(detail or status, seconds)
        if not detail or response.status_code == 404:
            raise self._not_our_server(f" ({status})")
        raise Refusal(f"The server refused: {detail}")

    def _not_our_server(self, status: str = "") -> Refusal:
        return Refusal(
            f"{self._url} does not answer as an edge-agoe server does{status}. Check --server."
        )


def _checked_url(link: Link) -> httpx.URL:
    try:
        url = httpx.URL((link.server or "").strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise Refusal("--server needs a plain address, such as https://fleet.example.org.")
    if url.scheme == "http" and not (link.allow_http or is_loopback(url.host)):
        raise Refusal(
            f"Over plain HTTP, anyone on the way to {url.host} could read the token. Use https://, "
            "or add --allow-http if the network itself is private, as a VPN is."
        )
    return url


def _detail(body: bytearray) -> str:
    try:
        return printable(json.loads(body)["detail"])[:MAX_TEXT]
    except (LookupError, RecursionError, TypeError, ValueError):
        return ""
