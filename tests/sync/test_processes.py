"""The server and the stations as a user runs them."""

import csv
import io
import json
import socket
import subprocess

import pytest
from typer.testing import CliRunner

from benchmarks.fleet.services import Replica
from edge_agoe.cli import app
from edge_agoe.errors import Refusal
from edge_agoe.labelling.dataset import read_dataset
from edge_agoe.server import access
from edge_agoe.station.link import Link, write_link
from tests.site import picture, run, wait_until


@pytest.mark.slow
def test_a_station_with_no_labels_agrees_with_the_one_that_learned(data, tmp_path):
    frames = list(read_dataset(data / "trail").labels.items())
    for folder, chosen in (("labelled", frames[:160]), ("new", frames[160:260])):
        for path, (species,) in chosen:
            copy = tmp_path / folder / species / path.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
    fleet, states = ("--data", tmp_path / "server"), {n: ("--state", tmp_path / n) for n in "ab"}
    (tmp_path / "a").mkdir()
    (tmp_path / "a/config.toml").write_text("input_size = 96\nround_labels = 80")
    weights = data / "weights/mobilenet_v2.safetensors"
    predictions = []
    with Replica(tmp_path / "log", *fleet) as server:
        run("init", "--weights", weights, "--dataset", tmp_path / "labelled", *states["a"])
        for name, state in states.items():
            token = run("server", "add-station", name, *fleet).stdout
            assert len(token.splitlines()) == 1
            run("sync", "--server", server.url, "--token", token.strip(), *state)
            if name == "a":
                run("server", "publish", "a", *fleet)
            run("watch", tmp_path / "new", "--once", *state)
            rows = list(csv.DictReader(io.StringIO(run("export", *state).stdout)))[-100:]
            predictions.append({row["sha256"]: row["first_prediction"] for row in rows})
    assert len(set(predictions[0].values())) > 1
    agreed = len(predictions[0].items() & predictions[1].items())
    print(f"They agree on {agreed} of 100 frames.")
    assert agreed >= 80
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_the_daemon_pushes_and_pulls_by_itself(server, adapted, make_site):
    site = make_site(sync_seconds=1)
    write_link(site.state, Link(access.add_station(server.fleet, "valley"), server.url))
    write_link(adapted.state, Link(access.add_station(server.fleet, "ridge"), server.url))
    adapted.start_daemon("--no-learn")
    wait_until(lambda: adapted.store.outbox.entries(), "an entry")
    wait_until(lambda: not adapted.store.outbox.unsent_models(), "the push")
    server.publish("ridge")
    site.start_daemon("--no-learn")
    site.put_scenes(2, 2)
    wait_until(lambda: {r.prediction for r in site.records()} == {"green bird"}, "the fleet's word")


def test_a_link_that_never_answers_holds_up_no_image_and_no_stop(server, site):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        write_link(site.state, Link(access.add_station(server.fleet, "ridge"), url))
        daemon = site.start_daemon()
        mute.settimeout(180)
        with mute.accept()[0] as waiting:
            assert waiting.recv(2**16).startswith(b"GET /v1/reply")
            site.put("a.jpg", picture(0))
            site.wait_for_images(1)
            waiting.setblocking(False)
            with pytest.raises(BlockingIOError):  # the sync is still waiting for its answer
                waiting.recv(1)
            daemon.terminate()
            assert daemon.wait() == 0
            waiting.setblocking(True)
            assert waiting.recv(1) == b""


@pytest.mark.slow
def test_tls_needs_a_certificate_that_the_station_trusts(site, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    fleet = "--data", tmp_path / "server"
    with Replica(tmp_path / "log", *fleet, "--certificate", certificate, "--key", key) as server:
        link = "--server", server.url, "--token", run("server", "add-station", "a", *fleet).stdout
        assert "is not trusted" in site.run("sync", *link, check=False).stderr
        site.run("sync", *link, "--ca", certificate)
        assert json.loads(site.run("sync", "--json").stdout)["name"] == "a"
    assert "0 model(s) in the outbox" in site.run("status").stdout


def test_the_operators_commands(server, adapted, tmp_path):
    def command(*arguments):
        done = CliRunner().invoke(
            app,
            ["server", *map(str, arguments), "--data", str(server.data)],
            catch_exceptions=False,
        )
        return done.stdout

    token = command("add-station", "ridge")
    adapted.run("sync", "--usb", tmp_path, "--token", token)
    assert "ridge" in command("usb", tmp_path)
    assert "Well." in command("stations")
    assert "with its head" in command("download", "ridge", "--output", tmp_path / "ridge.onnx")
    assert access.log_in(server.fleet, "ops", command("add-operator", "ops"))
    command("remove-operator", "ops")
    command("revoke", "ridge")
    (listed,) = json.loads(command("stations", "--json"))
    assert (listed["revoked"], listed["health"]["labelled"]) == (True, 48)
    for arguments, words in [
        (("run", "--host", "0.0.0.0"), "unencrypted"),
        (("run", "--port", server.port), "Cannot listen"),
        (("run", "--certificate", tmp_path / "ridge.onnx"), "PEM"),
        (("stations", "--database", "mysql://user:secret@localhost/x"), "postgresql://"),
        (("add-station", "two\nlines"), "printable"),
    ]:
        with pytest.raises(Refusal, match=words):
            command(*arguments)
