import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.formats.class_names import read_class_names
from edge_agoe.models.conversion import export, standardise
from edge_agoe.models.network import Network
from edge_agoe.models.onnx_files import with_metadata
from edge_agoe.models.onnx_teacher import PIXELS, OnnxTeacher
from edge_agoe.models.teacher_files import as_teacher, read_teacher
from edge_agoe.vision.decode import model_input
from tests.site import picture, run
from tests.teachers import teacher_file


@pytest.mark.slow
def test_offline_a_new_station_goes_on_without_a_teacher_and_says_so(weights, tmp_path):
    done = run("init", "--state", tmp_path, "--weights", weights, "--detector", "none")
    assert "goes on without a teacher" in done.stderr
    assert "It has no teacher." in done.stdout


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"onnx": "default"}, "facebook/dinov2-small failed: HF_HUB_OFFLINE is set"),
        ({"onnx": "missing.onnx"}, "Cannot read missing.onnx.*Check --teacher"),
        ({"onnx": b"not a model"}, "cannot be the teacher. It is not a whole ONNX model"),
        ({"onnx": b""}, "not a whole ONNX model"),
        ({"onnx": safetensors.torch.save({"a": torch.zeros(1)})}, "not those of a DINOv2"),
        ({"onnx": safetensors.torch.save({"a": torch.zeros(9)})[:-9]}, "damaged or cut short"),
        ({"onnx": "none", "names": "names.txt"}, "--teacher-labels needs --teacher FILE"),
        ({"people_detector": safetensors.torch.save({})}, "not those of facebook/detr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_teacher_that_is_named_must_work_or_nothing_changes(site, given, message):
    site.use_teacher(teacher_file())
    before = site.store.second_look.teacher()
    with pytest.raises(Refusal, match=message):
        site.use_teacher(**given)
    assert site.store.second_look.teacher() == before


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 5), "not one of RGB images"),
        ((1, 3, 8, 9), "not a square"),
        ((1, 3, 8, 8), "not one row"),
    ],
)
def test_a_model_of_another_shape_is_refused(tmp_path, shape, message):
    (tmp_path / "other.onnx").write_bytes(export(torch.nn.ReLU(), shape, "output"))
    with pytest.raises(Refusal, match=message):
        read_teacher(str(tmp_path / "other.onnx"))


@pytest.mark.parametrize(
    ("pixels", "white"),
    [("auto", [2.25, 2.43, 2.64]), ("0-1", [1, 1, 1]), ("0-255", [255, 255, 255])],
)
def test_a_classifier_gets_its_pixels_on_the_scale_that_it_wants(tmp_path, pixels, white):
    mean = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    (tmp_path / "mean.onnx").write_bytes(export(mean, (1, 3, 8, 8), "output"))
    teacher = OnnxTeacher(read_teacher(str(tmp_path / "mean.onnx"), pixels).onnx)
    jpeg = io.BytesIO()
    Image.new("RGB", (16, 16), "white").save(jpeg, "JPEG")
    assert teacher.run(jpeg.getvalue(), is_crop=False) == pytest.approx(white, abs=0.01)


class Rescaling(torch.nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, pixels):
        return self.step(pixels).mean((2, 3))


@pytest.mark.parametrize(
    ("step", "metadata", "scale"),
    [
        (torch.relu, {}, "imagenet"),
        (torch.relu, {"author": "Ultralytics", "task": "classify"}, "0-1"),
        (lambda pixels: pixels - 0.4, {}, "0-1"),
        (lambda pixels: pixels / 255, {}, "0-255"),
        (lambda pixels: pixels * (1 / 255), {}, "0-255"),
    ],
)
def test_the_scale_is_guessed_from_the_makers_habits_and_said(step, metadata, scale, caplog):
    onnx = with_metadata(export(Rescaling(step), (1, 3, 8, 8), "output"), metadata)
    assert Network(as_teacher(onnx)).metadata[PIXELS] == scale
    assert f"The teacher gets {scale} pixels, because" in caplog.text


def test_the_hubs_dinov2_tensors_give_what_timms_network_does(tmp_path):
    torch.manual_seed(0)
    options = {"img_size": 224, "embed_dim": 64, "depth": 2, "num_heads": 1, "init_values": 0.5}
    network = timm.create_model("vit_small_patch14_dinov2", **options).eval()
    names = {
        "patch_embed.proj": "embeddings.patch_embeddings.projection",
        "pos_embed": "embeddings.position_embeddings",
        "cls_token": "embeddings.cls_token",
        "blocks": "encoder.layer",
        "attn.proj": "attention.output.dense",
        "ls1.gamma": "layer_scale1.lambda1",
        "ls2.gamma": "layer_scale2.lambda1",
    }
    tensors = {}
    for name, values in network.state_dict().items():
        name = f"layer{name}" if name.startswith("norm.") else name
        for ours, theirs in names.items():
            name = name.replace(ours, theirs)
        parts = ("query", "key", "value") if "qkv" in name else [""]
        for part, piece in zip(parts, values.chunk(len(parts)), strict=True):
            tensors[name.replace("attn.qkv", f"attention.attention.{part}")] = piece.clone()
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors")
    teacher = OnnxTeacher(read_teacher(str(tmp_path)).onnx)
    with torch.no_grad():
        pixels = standardise(torch.from_numpy(model_input(picture(1), 224))[None])
        token = torch.nn.functional.normalize(network.forward_features(pixels)[:, 0])[0]
    np.testing.assert_allclose(teacher.run(picture(1), is_crop=False)[:64], token, atol=1e-4)
    assert teacher.run(picture(1), is_crop=True).shape == (192,)


@pytest.mark.parametrize(
    "text",
    [
        "Red_Fox\nblank\n",
        "\ufeffred fox \r\nBlank\r\n\r\n",
        "n02119022 red fox, Vulpes vulpes\nempty",
        "red fox; Vulpes vulpes\nid;;;;;;blank",
        '["red fox", "empty"]',
        '{"1": ["n2", "empty"], "0": ["n1", "red_fox"]}',
        '{"id2label": {"0": "red fox, Vulpes vulpes", "1": "empty"}}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_of_labels_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "labels").write_bytes(text.encode(encoding))
    assert read_class_names(tmp_path / "labels", 2) == [["red fox", ""], ["empty", ""]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fox", "has 1 labels, and the teacher has 2 outputs"),
        ("name\nfox\ndeer", "no heading"),
        ('{"fox": 0, "deer": 1}', "not a JSON list of names"),
        ("[1, 2]", "not a JSON list of names"),
        ("fox\n" + "x" * 101, "label 2: The species"),
    ],
)
def test_a_list_that_does_not_fit_the_teacher_is_refused(tmp_path, text, message):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(Refusal, match=message):
        read_class_names(tmp_path / "labels", 2)


def card_of(data, folder, *names):
    for number, name in enumerate(names):  # a folder each, so that each is an event
        (folder / str(number)).mkdir(parents=True)
        shutil.copy(data / "cameras" / name, folder / str(number))
    return folder


def exported(state):
    rows = csv.DictReader(io.StringIO(run("export", "--state", state).stdout))
    return {Path(row["file"]).stem: row for row in rows}


@pytest.mark.slow
def test_the_default_models_find_people_and_vehicles_on_the_first_day(
    data, real_detector, hub_environment, weights, tmp_path
):
    portrait = Path(matplotlib.get_data_path(), "sample_data/grace_hopper.jpg")
    names = portrait, "vehicle.jpg", "ocelot.jpg", "american_black_bear.jpg"
    card, state = card_of(data, tmp_path / "card", *names), ("--state", tmp_path / "state")
    options = "--weights", weights, "--detector", real_detector
    environment = hub_environment | {"EDGE_AGOE_MANIFESTS": os.environ["EDGE_AGOE_MANIFESTS"]}
    run("init", *state, *options, env=environment)
    run("watch", card, "--once", *state, env=environment | {"EDGE_AGOE_MIN_FREE_MIB": "0"})
    assert {name: row["prediction"] for name, row in exported(state[1]).items()} == {
        "grace_hopper": "human",
        "vehicle": "vehicle",
        "ocelot": "animal",
        "american_black_bear": "animal",
    }
    assert json.loads(run("status", "--json", *state).stdout)["teacher"] == "facebook/dinov2-small"


@pytest.mark.slow
def test_a_real_imagenet_classifier_names_animals(data, real_detector, hub_environment, site):
    fetch = "import huggingface_hub as h; print(h.hf_hub_download(*__import__('sys').argv[1:]))"
    command = [sys.executable, "-c", fetch, "timm/resnet18.a1_in1k", "model.safetensors"]
    path = subprocess.check_output(command, env=hub_environment, text=True).strip()
    network = timm.create_model("resnet18", checkpoint_path=path).eval()
    model, info = site.folder / "resnet18.onnx", timm.data.ImageNetInfo()
    model.write_bytes(export(network, (1, 3, 224, 224), "logits", any_batch=True))
    names = (info.index_to_description(number, detailed=False) for number in range(1000))
    (site.folder / "imagenet.txt").write_text("\n".join(names))
    card = card_of(
        data, site.inbox, "american_black_bear.jpg", "african_elephants.jpg", "blank.jpg"
    )
    labels = "--teacher-labels", site.folder / "imagenet.txt", "--people-detector", "none"
    site.run("init", "--detector", real_detector, "--teacher", model, *labels)
    site.run("watch", card, "--once")
    given = {name: (row["label"], row["label_model"]) for name, row in exported(site.state).items()}
    species, model_name = given["african_elephants"]
    assert (species in ("african elephant", "tusker"), model_name) == (True, "resnet18.onnx")
    assert given["blank"] == given["american_black_bear"] == ("", ""), "it is unsure of the bear"
