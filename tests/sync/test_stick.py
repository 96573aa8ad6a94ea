import shutil

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.protocol.stick import Stick
from edge_agoe.server import access, catalogue, usb
from edge_agoe.status import read_status
from edge_agoe.sync.exchange import Choices, sync


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


def at_the_office(server, stick):
    return usb.exchange(server.fleet, Stick(stick), 2**30)


def enrol(server, site, name, stick):
    token = access.add_station(server.fleet, name)
    sync(site.station, Choices(token=token, stick=stick))
    return token


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-2] ^= 1
    path.write_bytes(data)


def test_a_model_travels_to_the_server_and_on_to_another_station(server, adapted, site, stick):
    tokens = enrol(server, adapted, "ridge", stick), enrol(server, site, "valley", stick)
    (stick / "edge-agoe/reports/._junk").write_text("from macOS")
    assert sorted(at_the_office(server, stick).received) == ["ridge", "valley"]
    server.publish("ridge")
    assert at_the_office(server, stick).received == []
    assert read_status(adapted.station).sync.unsent_models == 1
    assert sync(adapted.station, Choices(stick=stick)).unsent_models == 0
    assert "adopted" in sync(site.station, Choices(stick=stick)).release
    assert site.store.models.serving().id == adapted.store.models.serving().id
    assert sync(site.station, Choices(stick=stick)).release is None
    at_the_office(server, stick)
    assert server.model("valley").fleet_head == server.model("ridge").head
    everything = b"".join(path.read_bytes() for path in stick.glob("*/*/*"))
    assert not any(token.encode() in everything for token in tokens)


@pytest.mark.parametrize(
    ("kind", "words"), [("files", "missing or damaged"), ("reports", "bad signature")]
)
def test_a_damaged_stick_changes_nothing_and_can_be_written_again(server, site, stick, kind, words):
    enrol(server, site, "ridge", stick)
    before = catalogue.list_stations(server.fleet)
    flip_a_byte(next(stick.glob(f"edge-agoe/{kind}/*")))
    assert [words in each for each in at_the_office(server, stick).refused] == [True]
    assert catalogue.list_stations(server.fleet) == before
    sync(site.station, Choices(stick=stick))
    assert at_the_office(server, stick).received == ["ridge"]


def test_an_old_or_revoked_report_holds_up_no_other(server, make_site, stick):
    sites = {name: make_site() for name in ("old", "revoked", "good")}
    for name, site in sites.items():
        enrol(server, site, name, stick)
    sync(sites["old"].station, Choices(server.url))
    access.revoke(server.fleet, "revoked")
    visit = at_the_office(server, stick)
    assert visit.received == ["good"]
    assert sorted("is old" in each for each in visit.refused) == [False, True]


def test_an_old_forged_or_misaddressed_reply_is_refused(server, adapted, site, stick, tmp_path):
    server.enrol(adapted, "ridge")
    enrol(server, site, "valley", stick)
    mine = stick / "edge-agoe/replies" / next(stick.glob("edge-agoe/reports/*")).name
    server.publish("ridge")
    at_the_office(server, stick)
    old = shutil.copytree(stick, tmp_path / "old")
    adapted.teach(13, 13)
    sync(adapted.station, Choices())
    server.publish("ridge")
    at_the_office(server, stick)
    sync(site.station, Choices(stick=stick))
    before = site.store.models.decisions()
    with pytest.raises(Refusal, match="Release 1 is older than release 2"):
        sync(site.station, Choices(stick=old))
    flip_a_byte(mine)
    with pytest.raises(Refusal, match="bad signature"):
        sync(site.station, Choices(stick=stick))
    shutil.copy(next(path for path in mine.parent.iterdir() if path != mine), mine)
    with pytest.raises(Refusal, match="another station"):
        sync(site.station, Choices(stick=stick))
    assert site.store.models.decisions() == before
    assert at_the_office(server, stick).received == ["valley"], "its report was still written"
