import itertools
from contextlib import closing

import httpx
import pytest

from benchmarks.fleet.simulated import MOST_SYNCS, keep_pushing
from edge_agoe.station.link import Link
from edge_agoe.sync.client import Client, LinkDown
from tests.fleet import small_model


class DownAtFirst(httpx.HTTPTransport):
    def __init__(self, refusals):
        super().__init__()
        self._refusals, self._requests = refusals, itertools.count()

    def handle_request(self, request):
        if next(self._requests) < self._refusals:
            raise httpx.ConnectError("Connection refused")
        return super().handle_request(request)


@pytest.fixture
def push_after(server, monkeypatch):
    """With no patience left, each refusal ends one sync."""
    monkeypatch.setattr("edge_agoe.sync.client.GREETING_PATIENCE_SECONDS", -1)

    def push(refusals):
        token = server.caller("ridge").token
        with closing(Client(Link(token.text, server.url), DownAtFirst(refusals))) as client:
            return keep_pushing(client, token, small_model())

    return push


@pytest.mark.parametrize("refusals", [0, 1, MOST_SYNCS - 1])
def test_a_station_that_meets_a_dead_replica_syncs_again(server, push_after, refusals):
    assert push_after(refusals) == refusals
    assert server.model("ridge") == small_model().manifest


def test_a_server_that_stays_down_fails_the_run(push_after):
    with pytest.raises(LinkDown, match="Connection refused"):
        push_after(MOST_SYNCS)
