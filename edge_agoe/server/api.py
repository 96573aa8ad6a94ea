"""The routes that stations call."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from edge_agoe.protocol.documents import MAX_BODY_BYTES, MAX_FILE_BYTES, Progress, Reply, Report
from edge_agoe.protocol.signing import SIGNATURE_HEADER, Signed
from edge_agoe.server import access, reports, transfers
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.limits import WRONG_TOKENS_A_MINUTE, Rate, address
from edge_agoe.server.rejections import Rejection
from edge_agoe.server.store.stations import StationRecord

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_SIGNATURE = {
    "description": "The server's Ed25519 signature of the body, in hexadecimal",
    "schema": {"type": "string"},
}
_SIGNED: dict[int | str, Any] = {200: {"model": Reply, "headers": {SIGNATURE_HEADER: _SIGNATURE}}}


class Problem(BaseModel):
    detail: str


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Hash = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
Offset = Annotated[int, Query(ge=0, le=MAX_FILE_BYTES)]


def routes(fleet: Fleet, quota_bytes: int, requests_a_minute: int) -> APIRouter:
    router = APIRouter(prefix="/v1", responses={"4XX": {"model": Problem}, 503: {"model": Problem}})
    requests = Rate(requests_a_minute, "requests")
    guesses = Rate(WRONG_TOKENS_A_MINUTE, "wrong tokens")

    def caller(request: Request, bearer: Bearer) -> StationRecord:
        if not (station := bearer and access.station_with(fleet, bearer.credentials)):
            guesses.count(address(request))
            message = "The token is wrong, or has been revoked. Ask the operator for a new one."
            raise Rejection(401, message, {"WWW-Authenticate": "Bearer"})
        requests.count(str(station.id))
        return station

    Caller = Annotated[StationRecord, Depends(caller)]

    @router.get("/health")
    def health() -> dict[str, bool]:
        """For a load balancer: whether this replica reaches the database and the files."""
        with fleet.database.transaction() as store:
            store.operators.any()
        fleet.objects.check()
        return {"ok": True}

    @router.get("/reply", responses=_SIGNED)
    def get_reply(station: Caller) -> Response:
        """The answer to the station's latest report, as things stand now."""
        signed = fleet.signer.sign(reports.reply_to(fleet, station))
        return Response(signed.body, 200, {SIGNATURE_HEADER: signed.signature}, "application/json")

    @router.post("/reports", responses=_SIGNED)
    def post_report(
        station: Caller,
        _described: Report,
        body: Body,
        signature: Annotated[str, Header(alias=SIGNATURE_HEADER)],
    ) -> Response:
        """The station's health and models, signed. The reply names the files to send."""
        reports.receive(fleet, station, Signed(body, signature), quota_bytes)
        return get_reply(station)

    @router.put("/files/{sha256}", openapi_extra={"requestBody": {"content": _BYTES}})
    def put_piece(station: Caller, sha256: Hash, piece: Body, offset: Offset = 0) -> Progress:
        """A piece of a file that the latest report named. The last one has the whole checked."""
        return Progress(held=transfers.store_piece(fleet, station, sha256, offset, piece))

    @router.get("/files/{sha256}", response_class=Response, responses={200: {"content": _BYTES}})
    def get_piece(
        station: Caller,
        sha256: Hash,
        offset: Offset = 0,
        length: Annotated[int, Query(gt=0, le=MAX_BODY_BYTES)] = MAX_BODY_BYTES,
    ) -> Response:
        """A piece of a file of the release on offer."""
        piece = transfers.read_piece(fleet, station, sha256, offset, length)
        return Response(piece, media_type="application/octet-stream")

    return router
