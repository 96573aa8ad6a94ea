import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from edge_agoe.errors import Refusal
from edge_agoe.online.ridge import softmax
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.fleet_head import fleet_head
from edge_agoe.server import access, catalogue
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.vision.decode import model_input
from tests.fleet import small_model
from tests.site import INPUT_SIZE


def test_a_download_is_the_serving_backbone_with_its_head(server, adapted):
    server.enrol(adapted, "ridge")
    manifest, serving = server.model("ridge"), adapted.store.models.serving()
    assert catalogue.build(server.fleet, manifest).onnx == adapted.files.models.get(serving.onnx)
    session = onnxruntime.InferenceSession(catalogue.as_onnx(server.fleet, manifest))
    species = json.loads(session.get_modelmeta().custom_metadata_map["species"])
    examples = adapted.store.labels.examples()
    copies = [adapted.store.copies.of(each.image) for each in examples]
    pixels = np.stack([model_input(copy, INPUT_SIZE) for copy in copies])
    (scores,) = session.run(["scores"], {"pixels": pixels})
    cache = EmbeddingCache(adapted.store, adapted.station.load_encoder)
    expected = cache.fit_ridge(serving, examples).logits(cache.of_examples(serving, examples))
    assert species == ["blue bird", "green bird", "red bird"]
    assert scores == pytest.approx(softmax(expected), abs=0.02)


def test_the_fleet_head_merges_those_that_share_a_backbone_and_leaves_each_its_own(
    server, make_site, adapted
):
    names = {"north": (1, 2), "south": (2, 3), "gone": (16, 16)}
    sites = {name: make_site() for name in names}
    for name, events in names.items():
        sites[name].teach(*events)
        server.enrol(sites[name], name)
    server.enrol(adapted, "on another backbone")
    access.revoke(server.fleet, "gone")
    assert server.publish("north", alone=True).species == ["green bird", "red bird"]
    release = server.publish("north")
    assert (release.number, release.stations) == (2, 2)

    newcomer = make_site()
    server.enrol(newcomer, "new")
    sync(sites["north"].station, Choices())
    counts = [
        fleet_head(site.store, site.store.models.serving()).counts
        for site in (newcomer, sites["north"])
    ]
    assert counts[0] == {"blue bird": 4, "green bird": 8, "red bird": 4}
    assert counts[1] == {"blue bird": 4, "green bird": 4}


def test_what_is_not_a_model_with_labels_is_not_published(server, site):
    server.caller("noise").push(small_model())
    server.caller("silent")
    server.enrol(site, "unlabelled")
    for name, words in [
        ("noise", "not those of mobilenet_v2"),
        ("silent", "has sent no model"),
        ("unlabelled", "no labels"),
        ("nobody", "no station"),
    ]:
        with pytest.raises(Refusal, match=words):
            server.publish(name)
    with server.fleet.database.transaction() as store:
        assert store.releases.current() is None


def test_publishing_the_same_twice_makes_one_release(server, site):
    site.teach(1, 2)
    server.enrol(site, "ridge")
    with ThreadPoolExecutor(2) as pool:
        assert [each.number for each in pool.map(server.publish, ["ridge"] * 2)] == [1, 1]
    site.teach(3, 3)
    sync(site.station, Choices())
    assert server.publish("ridge").number == 2
