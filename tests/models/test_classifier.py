import subprocess
import sys

import numpy as np
import pytest

from edge_agoe.models.classifier import Classifier
from edge_agoe.models.encoder import embed
from edge_agoe.models.heads.head import Labelled
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.predict.settle import Settler
from edge_agoe.records.examples import Example
from edge_agoe.records.prediction import Prediction
from edge_agoe.vision.decode import Unreadable, decode
from tests.site import picture


@pytest.fixture
def encoder(new_state):
    return OnnxEncoder(next(new_state.glob("models/*.onnx")).read_bytes())


def test_it_learns_and_predicts_from_files_alone_and_a_bad_file_is_a_result(encoder):
    tints = ["red", "blue"] * 6
    examples = [Example(n, n, f"{n}", n, tint, False) for n, tint in enumerate(tints)]
    copies = [decode(picture(n, tint=tint)).small_copy for n, tint in enumerate(tints)]
    classifier = Classifier.fit(
        encoder, Labelled(examples, np.array(embed(encoder, copies), np.float32))
    )
    blue, bad, red = classifier.predict(
        [picture(90, tint="blue"), b"text", picture(91, tint="red")]
    )
    assert (blue.species, red.species) == ("blue", "red")
    assert isinstance(bad, Unreadable)


def test_with_no_labels_every_image_is_unknown(encoder):
    assert Classifier(encoder).predict([picture(1)]) == [Prediction("unknown")]


def test_a_burst_gets_the_predictions_that_the_station_stores(site):
    site.teach(1, 9)
    files = [picture(number, 10**6 + number, tint="purple") for number in range(4)]
    site.ingest([site.put(f"new{number}.jpg", data) for number, data in enumerate(files)])
    stored, classifier = Settler(site.station).answers([37, 38, 39, 40]), site.loaded().classifier
    assert classifier.predict(files, burst=True) == stored != classifier.predict(files)


def test_importing_it_brings_no_database_and_no_torch():
    program = "import edge_agoe.models.classifier, sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "numpy" in modules
    assert not {"sqlite3", "torch"}.intersection(modules)
