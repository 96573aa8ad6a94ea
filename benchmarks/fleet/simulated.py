"""A station with made-up models, which speaks through the real client's client."""

import random
from contextlib import suppress
from dataclasses import dataclass

from edge_agoe.protocol.documents import File, Health, ModelManifest, Reply, Report, Tally, Weights
from edge_agoe.protocol.signing import Token
from edge_agoe.sync.client import Client, LinkDown

TENSORS = 15
HEAD_BYTES = 84_000
MOST_SYNCS = 5


@dataclass(frozen=True)
class MadeUp:
    manifest: ModelManifest
    contents: dict[File, bytes]


def made_up(seed: int, tensor_bytes: int) -> MadeUp:
    """Random bytes, as the server stores a file without reading it. All share one base."""
    draw = random.Random(seed).randbytes
    base, head = b"base" * tensor_bytes, draw(min(HEAD_BYTES, tensor_bytes))
    tensors = {f"features.{number}.weight": draw(tensor_bytes) for number in range(TENSORS)}
    manifest = ModelManifest(
        key=draw(32).hex(),
        id=draw(6).hex(),
        weights=Weights(
            architecture="mobilenet_v2",
            input_size=288,
            base=File.of(base),
            tensors={name: File.of(data) for name, data in tensors.items()},
        ),
        head=File.of(head),
        fleet_head=None,
        species={"deer": 40, "empty": 60},
        lineage=[],
        judgement=None,
    )
    return MadeUp(
        manifest, dict(zip(manifest.files(), [head, *tensors.values(), base], strict=True))
    )


def report_of(token: Token, number: int, manifest: ModelManifest) -> Report:
    tally = Tally(right=80, checked=100)
    health = Health(
        version="simulated",
        provider="none",
        serving=manifest.id,
        images=1000,
        failed=0,
        labelled=100,
        rounds=4,
        accuracy=tally,
        sample_accuracy=tally,
        monthly_accuracy={"2026-01": tally},
        disk_free=2**35,
        disk_total=2**36,
        warnings=[],
    )
    return Report(station=token.signer.public_key, number=number, health=health, models=[manifest])


def push(client: Client, token: Token, model: MadeUp) -> None:
    number = client.greet().open(Reply, token.server_key).received + 1
    report = report_of(token, number, model.manifest)
    wanted = client.report(token.signer.sign(report)).open(Reply, token.server_key).wanted
    for file in report.files():
        if file.sha256 in wanted:
            client.upload(file, model.contents[file], wanted[file.sha256])


def keep_pushing(client: Client, token: Token, model: MadeUp) -> int:
    """Syncs again when the link is down, as a station does later. Returns how many gave up."""
    for given_up in range(MOST_SYNCS - 1):
        with suppress(LinkDown):
            push(client, token, model)
            return given_up
    push(client, token, model)
    return MOST_SYNCS - 1
