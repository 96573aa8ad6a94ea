import pytest
import safetensors.torch
import timm
import torch
import torchvision

from edge_agoe.errors import Refusal
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.manifest import manifest_of, registry
from edge_agoe.models.weights import read_weights


@pytest.mark.parametrize("architecture", registry())
def test_timm_weights_give_the_outputs_of_timm(architecture, tmp_path):
    torch.manual_seed(0)
    model, pixels = (
        timm.create_model(manifest_of(architecture).timm_model),
        torch.randn(4, 3, 64, 64),
    )
    with torch.no_grad():
        for module in model.modules():  # or layers of one shape could swap unnoticed
            if isinstance(module, torch.nn.BatchNorm2d):
                module.weight.uniform_(0.5, 1.5)
                module.bias.uniform_(0, 1)
                module.momentum = 1.0
        model(pixels)
        safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
        start = read_weights(tmp_path / "weights")
        backbone = Backbone(start.manifest, start.tensors)
        actual = torch.nn.Sequential(*backbone._trunk, *backbone._tail)(pixels)
        expected = model.eval().forward_features(pixels)
    assert start.manifest.architecture == architecture
    assert expected.std() > 0.1
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("wrap", [lambda state: state, lambda state: {"state_dict": state}])
def test_a_torch_file_with_a_classifier_is_read(tmp_path, wrap):
    state = torchvision.models.mobilenet_v2().state_dict()
    torch.save(wrap(state), tmp_path / "weights.pth")
    tensors = read_weights(tmp_path / "weights.pth").tensors
    assert set(tensors) == {name for name in state if name.startswith("features.")}
    assert torch.equal(tensors["features.18.0.weight"], state["features.18.0.weight"])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(b""), "not a whole"),
        (lambda path: path.write_text("<html>Not found</html>"), "not a whole"),
        (lambda path: path.write_bytes(b"\x40\0\0\0\0\0\0\0{"), "not a whole"),
        (lambda path: torch.save(torch.nn.ReLU(), path), "weights-only"),
        (lambda path: torch.save({"other": torch.ones(1)}, path), "is missing"),
        (lambda path: torch.save(torchvision.models.resnet34().state_dict(), path), "not expected"),
        (
            lambda path: torch.save(
                torchvision.models.mobilenet_v2(width_mult=0.5).state_dict(), path
            ),
            "has the shape",
        ),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "weights")
    with pytest.raises(Refusal, match=cause):
        read_weights(tmp_path / "weights")
