import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import MAX_BODY_BYTES, MAX_FILE_BYTES, File, Offer
from edge_agoe.protocol.signing import Signed, Token
from edge_agoe.server import access, catalogue
from edge_agoe.server.limits import WRONG_TOKENS_A_MINUTE
from edge_agoe.server.rejections import Unavailable
from tests.fleet import Caller, small_model


def refused(response, status, words):
    assert (response.status_code, words in response.json()["detail"]) == (status, True), (
        response.text
    )


def resigned(caller, signed, old, new):
    assert old in signed.body
    body = signed.body.replace(old, new)
    return Signed(body, caller.token.signer._key.sign(body).hex())


def test_a_model_is_safe_only_once_all_its_files_have_come(server):
    ridge, model = server.caller("ridge"), small_model()
    ridge.post(ridge.signed(model))
    *most, (last, data) = model.contents.items()
    for each in most:
        assert ridge.put(*each).json() == {"held": each[0].size}
    assert (ridge.reply().safe, ridge.reply().wanted) == ([], {last.sha256: 0})
    with pytest.raises(Refusal, match="not all arrived"):
        server.model("ridge")
    ridge.put(last, data)
    assert (ridge.reply().safe, server.model("ridge")) == ([model.manifest.key], model.manifest)
    assert {file: server.fleet.read(file) for file in model.contents} == model.contents


def test_an_upload_goes_on_at_another_replica_and_a_repeated_piece_counts_once(make_server):
    first, second = make_server(), make_server()
    ridge, model = first.caller("ridge"), small_model()
    file = model.manifest.head
    data = model.contents[file]
    ridge.post(ridge.signed(model))
    assert [ridge.put(file, data[:1100]).json()["held"] for _ in range(2)] == [1100, 1100]
    ridge.server = second
    ridge.post(ridge.signed(model))
    assert ridge.reply().wanted[file.sha256] == 1100
    assert ridge.put(file, data[2000:], 2000).json() == {"held": 1100}
    assert [ridge.put(file, data[1100:], 1100).json()["held"] for _ in range(2)] == [3000, 3000]
    assert first.fleet.read(file) == data


def test_stations_that_push_the_same_files_at_once_all_succeed(server):
    callers, model = [server.caller(f"{number}") for number in range(6)], small_model()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda caller: caller.push(model), callers))
    assert [caller.reply().safe for caller in callers] == [[model.manifest.key]] * 6


def test_a_head_on_its_way_leaves_the_one_before_it_in_place(server):
    ridge, model = server.caller("ridge"), small_model()
    ridge.push(model)
    newer = model.manifest.model_copy(update={"key": "1" * 64, "head": File.of(b"new head")})
    ridge.post(ridge.signed(model, models=[newer]))
    assert ridge.reply().wanted == {newer.head.sha256: 0}
    assert server.model("ridge") == model.manifest
    ridge.put(newer.head, b"new head")
    assert server.model("ridge") == newer
    ridge.push(model)  # the labels are undone
    assert server.model("ridge") == model.manifest


def test_a_bad_report_is_refused_and_changes_nothing(server):
    ridge, valley, model = server.caller("ridge"), server.caller("valley"), small_model(1)
    old = ridge.signed(model)
    latest = ridge.signed(small_model())
    ridge.post(latest)
    before = catalogue.list_stations(server.fleet), ridge.reply()
    good = ridge.signed(model)
    oversized = b'"size":%d' % (MAX_FILE_BYTES + 1)
    for signed, status, words in [
        (old, 409, "is old"),
        (ridge.signed(model, number=2), 409, "is old"),
        (Signed(good.body.replace(b"deer", b"boar"), good.signature), 422, "bad signature"),
        (Signed(good.body, "zz"), 422, "bad signature"),
        (valley.signed(model, number=9), 422, "bad signature"),
        (ridge.signed(model, station=valley.token.signer.public_key), 422, "another station"),
        (ridge.signed(model, format=2), 422, "upgrade"),
        (resigned(ridge, good, b"mobilenet_v2", b"../resnet50"), 422, "architecture must be"),
        (resigned(ridge, good, b'"size":3000', oversized), 422, "size"),
        (resigned(ridge, good, b'"images":1000', b'"images":NaN'), 422, "images"),
        (resigned(ridge, good, b'"report"', b'"reply"'), 422, "kind"),
        (Signed(b"\xff{", good.signature), 400, "pars"),
        (Signed(b" " * (MAX_BODY_BYTES + 1), good.signature), 413, "at most"),
    ]:
        refused(ridge.post(signed), status, words)
    assert ridge.post(latest).status_code == 200
    assert (catalogue.list_stations(server.fleet), ridge.reply()) == before


def test_a_bad_upload_is_refused_and_the_good_one_still_fits(server):
    ridge, model = server.caller("ridge"), small_model()
    file = model.manifest.head
    data = model.contents[file]
    ridge.post(ridge.signed(model))
    before = catalogue.list_stations(server.fleet), ridge.reply()
    ridge.put(file, data[:2000])
    refused(ridge.put(file, bytes(1000), 2000), 422, "damaged")
    refused(ridge.put(file, data + b"!"), 413, "runs past")
    refused(ridge.put(file, data[:10]), 422, "Every piece")
    refused(ridge.put(file, iter([data])), 411, "Content-Length")
    refused(ridge.put(File.of(b"unasked"), b"unasked"), 403, "does not name")
    refused(ridge.put(file, data, -1), 422, "offset")
    assert (catalogue.list_stations(server.fleet), ridge.reply()) == before
    with pytest.raises(Unavailable):
        server.fleet.read(file)
    assert ridge.put(file, data).json() == {"held": file.size}


def test_a_station_reads_only_what_is_published_and_writes_only_its_own(server):
    ridge, valley, model = server.caller("ridge"), server.caller("valley"), small_model()
    head, base = model.manifest.head, model.manifest.weights.base
    ridge.post(ridge.signed(model))
    refused(valley.put(head, model.contents[head]), 403, "does not name")
    ridge.push(model)
    valley.post(valley.signed(model))  # naming a file does not make it one's own
    refused(valley.request("GET", f"files/{base.sha256}"), 403, "not part of the release")
    with server.fleet.database.transaction() as store:
        offer = Offer(number=1, origin="ridge", weights=model.manifest.weights, head=None)
        store.releases.add(offer, {}, {})
    piece = valley.request("GET", f"files/{base.sha256}?offset=2&length=5")
    assert piece.content == model.contents[base][2:7]
    assert valley.request("GET", f"files/{base.sha256}").content == model.contents[base]
    refused(valley.request("GET", f"files/{base.sha256}?offset={base.size}"), 416, "only")
    refused(valley.request("GET", f"files/{head.sha256}"), 403, "not part of the release")
    assert server.http.get(
        "/", headers={"Authorization": f"Bearer {valley.token.text}"}
    ).is_redirect


def test_a_token_works_until_it_is_revoked_or_replaced(server):
    ridge = server.caller("ridge")
    ridge.push(small_model())
    stranger = Caller(server, Token.new(ridge.token.server_key).text)
    refused(stranger.request("GET", "reply"), 401, "token is wrong")
    refused(server.http.get("/v1/reply"), 401, "token is wrong")
    with pytest.raises(Refusal, match="--new-token"):
        access.add_station(server.fleet, " ridge ")
    access.revoke(server.fleet, "ridge")
    refused(ridge.post(ridge.signed(small_model(1))), 401, "revoked")
    renewed = Caller(server, access.add_station(server.fleet, "ridge", new_token=True))
    refused(ridge.request("GET", "reply"), 401, "revoked")
    assert (renewed.reply().received, renewed.reply().safe) == (1, [])
    assert server.model("ridge") == small_model().manifest


def test_a_report_past_the_quota_is_refused_whole(make_server):
    server = make_server(quota=100_000)
    ridge = server.caller("ridge")
    ridge.push(small_model())
    refused(ridge.post(ridge.signed(small_model(1))), 413, "quota")
    assert server.listing("ridge").models == [small_model().manifest.id]
    assert ridge.post(ridge.signed(small_model())).status_code == 200


def test_rates_are_limited_for_each_station_and_for_wrong_tokens(make_server):
    server = make_server(requests=2)
    ridge, valley = server.caller("ridge"), server.caller("valley")
    *allowed, third = (ridge.request("GET", "reply") for _ in range(3))
    assert [each.status_code for each in allowed] == [200, 200]
    refused(third, 429, "2 requests a minute")
    assert 0 < int(third.headers["Retry-After"]) <= 60
    guesses = [server.http.get("/v1/reply").status_code for _ in range(WRONG_TOKENS_A_MINUTE + 1)]
    assert guesses[-2:] == [401, 429]
    assert valley.reply().name == "valley"


def test_the_description_has_every_route_and_document(server):
    description = server.http.get("/openapi.json").json()
    assert set(description["paths"]) == {
        "/v1/health",
        "/v1/reply",
        "/v1/reports",
        "/v1/files/{sha256}",
    }
    assert {"Report", "Reply", "Offer"} <= set(description["components"]["schemas"])
    assert "bearer" in json.dumps(description["components"]["securitySchemes"])
    assert server.http.get("/v1/health").json() == {"ok": True}
