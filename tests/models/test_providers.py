from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from edge_agoe.errors import Refusal
from edge_agoe.models.onnx_encoder import MAX_GPU_DISAGREEMENT, OnnxEncoder, sample_image
from edge_agoe.models.providers import (
    CPU,
    CUDA,
    TENSORRT,
    choose_providers,
    in_half_precision,
    open_session,
)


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


def test_each_provider_gets_its_options(monkeypatch, tmp_path):
    def session_of(*_, **given):
        return SimpleNamespace(**given, disable_fallback=lambda: None)

    monkeypatch.setattr(onnxruntime, "InferenceSession", session_of)
    session = open_session(b"", [TENSORRT, CUDA, CPU], half=True, engine=tmp_path / "hash")
    given = dict(session.providers)
    assert list(given) == [TENSORRT, CUDA, CPU]
    assert given[TENSORRT]["trt_fp16_enable"]
    assert given[TENSORRT]["trt_engine_cache_path"] == str(tmp_path / "hash")
    assert given[CUDA]["cudnn_conv_algo_search"] == "HEURISTIC"


@pytest.mark.skipif(
    onnxruntime.__version__.startswith("1.19."), reason="its CPU gives NaN in half precision"
)
def test_the_half_precision_graph_gives_nearly_the_same_embedding(new_state):
    onnx = next(new_state.glob("models/*.onnx")).read_bytes()
    half = in_half_precision(onnx)
    first, second = (OnnxEncoder(each, "cpu").embed([sample_image()])[0] for each in (onnx, half))
    assert len(half) < 0.6 * len(onnx)
    assert 0 < np.linalg.norm(first - second) < MAX_GPU_DISAGREEMENT


def test_a_runtime_that_ignores_the_argument_does_not_fall_back_either(monkeypatch, new_state):
    real = onnxruntime.InferenceSession
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda *given, enable_fallback, **more: real(*given, **more),
    )
    session = open_session(next(new_state.glob("models/*.onnx")).read_bytes(), [CPU])
    assert not session._enable_fallback
