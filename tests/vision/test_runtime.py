import onnxruntime
import pytest

from edge_agoe.errors import Refusal
from edge_agoe.vision.runtime import PROVIDERS, Runtime, choose_providers

TENSORRT, CUDA, CPU = PROVIDERS.values()


@pytest.mark.parametrize(
    ("asked", "available", "chosen"),
    [
        ("auto", ["AzureExecutionProvider", CPU], [CPU]),
        ("auto", [CPU, CUDA, TENSORRT], [TENSORRT, CUDA, CPU]),
        ("cuda", [TENSORRT, CUDA, CPU], [CUDA, CPU]),
        ("cpu", [TENSORRT, CUDA, CPU], [CPU]),
    ],
)
def test_the_best_provider_present_is_chosen(asked, available, chosen):
    assert choose_providers(asked, available) == chosen


def test_a_missing_provider_asked_for_by_name_is_an_error():
    with pytest.raises(Refusal, match="onnxruntime-gpu"):
        choose_providers("cuda", [CPU])


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="CUDA would start")
def test_a_silent_fall_back_to_the_cpu_is_reported(new_state, monkeypatch, caplog):
    model = next(new_state.glob("models/*.onnx")).read_bytes()
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    assert Runtime(model).provider == CPU
    assert "did not start" in caplog.text
    with pytest.raises(Refusal, match="did not start"):
        Runtime(model, "cuda")
