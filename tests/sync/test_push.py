import pytest

from benchmarks.fleet.proxy import BreakingLink
from edge_agoe.errors import Refusal
from edge_agoe.labelling.dataset import read_dataset
from edge_agoe.predict.retention import prune
from edge_agoe.protocol.signing import Token
from edge_agoe.server import access, catalogue
from edge_agoe.station.files import LINK
from edge_agoe.station.link import read_link
from edge_agoe.status import read_status
from edge_agoe.sync import client, outbox
from edge_agoe.sync.client import LinkDown
from edge_agoe.sync.exchange import Choices, forget, sync
from tests.backbones import serve_backbone


@pytest.fixture(autouse=True)
def _no_patience(monkeypatch):
    monkeypatch.setattr(client, "GREETING_PATIENCE_SECONDS", 0.01)


def test_only_what_the_server_lacks_is_sent(server, site, adapted):
    whole = len(site.files.models.get(site.store.models.frozen().onnx))
    assert server.enrol(site, "first").sent_bytes > whole
    assert 0.3 * whole < server.enrol(adapted, "ridge").sent_bytes < 0.4 * whole
    model = server.model("ridge")
    assert model.species == {"blue bird": 16, "green bird": 16, "red bird": 16}
    assert (model.lineage, model.judgement.outcome) == ([site.store.models.frozen().id], "promoted")
    assert sync(adapted.station, Choices()).sent_bytes == 0
    adapted.teach(13, 20)
    with BreakingLink(server.port) as link:
        done = sync(adapted.station, Choices(link.url))
    assert (
        done.sent_bytes - done.survey_bytes
        == server.model("ridge").head.size
        < link.carried
        < 100_000
    )
    assert server.listing("ridge").health["labelled"] == 80
    assert read_status(adapted.station).sync.unsent_models == 0


def test_the_gates_figures_go_with_a_model(server, site):
    figures = {"frames": 8, "events": 2, "disagreement": 0.0, "serving": {"error": 0.5, "brier": 1}}
    model = serve_backbone(site, 0.5)
    with site.store.transaction():
        site.store.models.decide("promoted", model.id, "It did best.", figures=figures)
    server.enrol(site, "ridge")
    judgement = server.model("ridge").judgement
    assert (judgement.frames, judgement.events, judgement.errors) == (8, 2, {"serving": 0.5})


def test_a_model_that_does_not_fit_float16_arrives_exactly(server, site):
    model = serve_backbone(site, 1.1)
    server.enrol(site, "ridge")
    rebuilt = catalogue.build(server.fleet, server.model("ridge")).onnx
    assert rebuilt == site.files.models.get(model.onnx)


def test_the_head_goes_first_and_a_broken_push_goes_on_where_it_stopped(
    server, adapted, monkeypatch
):
    token = access.add_station(server.fleet, "ridge")
    cut = (adapted.state / "models" / adapted.store.models.frozen().weights).stat().st_size // 2
    with monkeypatch.context() as patch, BreakingLink(server.port, [cut, cut + 1]) as link:
        patch.setattr(client, "PATIENCE_SECONDS", 0.01)
        with pytest.raises(LinkDown):
            sync(adapted.station, Choices(link.url, token))
    status = read_status(adapted.station)
    assert (status.sync.unsent_models, "Cannot reach" in status.warnings[0]) == (1, True)
    with server.fleet.database.transaction() as store:
        manifest = store.models.latest(1, status.model.id).manifest
    assert server.fleet.read(manifest.head)
    left = sum(file.size for file in manifest.files()) - cut
    assert left < sync(adapted.station, Choices(server.url)).sent_bytes < left + 200_000
    assert server.listing("ridge").concerns == read_status(adapted.station).warnings == []


def test_models_promoted_while_the_link_is_dead_all_arrive_later(server, make_site):
    site, token = make_site(kept_models=2), access.add_station(server.fleet, "ridge")
    with BreakingLink(server.port, range(1, 1000)) as dead:
        ids = []
        for scale in (2, 4, 8, 16):
            ids.append(serve_backbone(site, scale).id)
            prune(site.store, site.files, site.settings.models_within_budget)
            with pytest.raises(LinkDown):
                sync(site.station, Choices(dead.url, token))
    sync(site.station, Choices(server.url))
    assert set(server.listing("ridge").models) == set(ids)
    assert [server.model("ridge", id_).id for id_ in ids] == ids
    assert server.model("ridge").id == ids[-1]


def test_the_outbox_is_bounded(site, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_ENTRIES", 2)
    ids = []
    for scale in (2, 4, 8):
        ids.append(serve_backbone(site, scale).id)
        outbox.fill_outbox(site.station)
    assert sorted(site.store.outbox.unsent_models()) == sorted(ids[1:])


def test_a_model_whose_file_is_lost_holds_up_no_other(server, site):
    lost = serve_backbone(site, 2)
    outbox.fill_outbox(site.station)
    kept = serve_backbone(site, 4)
    (site.state / "models" / lost.weights).write_bytes(b"damaged")
    with pytest.raises(Refusal, match=f"{lost.id} are damaged"):
        server.enrol(site, "ridge")
    sync(site.station, Choices())
    assert server.model("ridge").id == kept.id


def test_a_wrong_token_or_address_changes_nothing(server, make_server, site):
    server.enrol(site, "ridge")
    link, before = read_link(site.state), read_status(site.station)
    stranger = Token.new(server.fleet.signer.public_key).text
    for choices, words in [
        (Choices(token=stranger), "token is wrong"),
        (Choices(token=link.token[:-5]), "not a whole enrolment token"),
        (Choices(make_server("another").url), "token is wrong"),
        (Choices(f"{server.url}/elsewhere"), "does not answer as an edge-agoe server"),
        (Choices("fleet.example.org"), "plain address"),
        (Choices("http://fleet.invalid"), "--allow-http"),
        (Choices("http://127.0.0.1.invalid"), "--allow-http"),
    ]:
        with pytest.raises(Refusal, match=words):
            sync(site.station, choices)
    assert (read_link(site.state), read_status(site.station)) == (link, before)


def test_no_secret_is_stored_where_others_can_read_it(server, site):
    token, password = access.add_station(server.fleet, "a"), access.add_operator(server.fleet, "b")
    sync(site.station, Choices(server.url, token))
    assert (site.state / LINK).stat().st_mode & 0o077 == 0
    assert (server.data / "server.db").stat().st_mode & 0o077 == 0
    for path in [*server.data.glob("server.db*"), *site.state.glob("station.db*")]:
        secrets = token.encode(), Token.parse(token).secret, password.encode()
        assert not any(secret in path.read_bytes() for secret in secrets)
    forget(site.store, site.state)
    assert read_status(site.station).sync is None


def test_a_restored_station_and_a_new_server_both_catch_up(server, make_server, make_site):
    site, token = make_site(), access.add_station(server.fleet, "ridge")
    for _ in range(3):
        sync(site.station, Choices(server.url, token))
    restored = make_site()
    first, second = serve_backbone(restored, 2), serve_backbone(restored, 4)
    restored.store.metadata.station_id.set(site.store.metadata.station_id.get())
    sync(restored.station, Choices(server.url, token))
    assert server.model("ridge").id == second.id
    other = make_server("another")
    other.enrol(restored, "ridge")
    assert other.model("ridge", first.id).id == first.id


def test_no_image_leaves_unless_the_user_turns_that_on(server, make_site, tmp_path):
    private, sharing = make_site(), make_site(sync_images="labelled")
    for site in (private, sharing):
        rows = site.teach(1, 8)
        site.put_scenes(9, 9)
        site.ingest()
    server.enrol(private, "private")
    stored = [path.read_bytes() for path in server.data.glob("files/*/*")]
    assert [data[:2] == b"\xff\xd8" for data in stored] == [False, False]

    server.enrol(sharing, "sharing")
    sharing.label(rows[0][0], "=owl")
    done = sync(sharing.station, Choices())
    assert done.sent_bytes - done.survey_bytes == server.model("sharing").head.size
    catalogue.write_images(server.fleet, "sharing", tmp_path / "out")
    labels = [name for names in read_dataset(tmp_path / "out").labels.values() for name in names]
    assert sorted(labels) == sorted(["=owl", *(species for _, species in rows[1:])])
    assert "'=owl" in (tmp_path / "out/labels.csv").read_text()
