from dataclasses import replace

import pytest
import torch

from benchmarks.data import read_pictures
from benchmarks.offline import prepare
from benchmarks.scale import TINY
from tests.site import picture


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets") / "tints"
    for number in range(160):
        tint = ["red", "green", "blue", "yellow"][number % 4]
        path = folder / ("train" if number < 100 else "test") / f"{tint} $_$" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture(number, format="PNG", size=(32, 32), tint=tint))
    return folder


@pytest.fixture(scope="session")
def camera_task(scenes, weights):
    return prepare(read_pictures(scenes, 160), weights, replace(TINY, camera_pixels=64))


@pytest.fixture
def text_encoder(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    words, folder = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcd"], tmp_path / "bert"
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=9, hidden_size=24, num_hidden_layers=2)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder
