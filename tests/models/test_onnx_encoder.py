import hashlib
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from edge_agoe.errors import Refusal
from edge_agoe.models import network
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.models.providers import CPU, CUDA, GPU_BATCH, TENSORRT, open_session
from tests.site import picture

HAS_CUDA = CUDA in onnxruntime.get_available_providers()


@pytest.fixture
def onnx(new_state):
    return next(new_state.glob("models/*.onnx")).read_bytes()


@pytest.fixture
def faults(monkeypatch):
    """Stands a CPU in for both GPU providers. Maps a provider and `half` to what goes wrong."""
    faults = {"built": []}

    def open_stand_in(onnx, providers, *, half=False, engine=None, batch=1):
        real, fault = open_session(onnx, [CPU]), faults.get((providers[0], half))
        if providers[0] == CPU:
            return real
        if engine and not engine.exists():
            engine.mkdir(parents=True)
            faults["built"].append(half)
        if engine and (engine / "cut short").exists():
            raise RuntimeError("could not deserialize engine")
        if fault == "raises":
            raise RuntimeError("no kernel image")

        def run(outputs, inputs):
            assert len(inputs["pixels"]) == batch == GPU_BATCH
            return [real.run(outputs, inputs)[0] * (np.nan if fault == "overflows" else 1)]

        return SimpleNamespace(get_providers=lambda: providers, run=run)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(network, "open_session", open_stand_in)
    return faults


def test_full_precision_and_then_the_next_provider_are_tried(onnx, faults):
    rungs, reached = [(name, half) for name in (TENSORRT, CUDA) for half in (True, False)], []
    for rung, fault in zip(rungs, ["overflows", "raises"] * 2, strict=True):
        faults[rung] = fault
        made = OnnxEncoder(onnx)
        reached.append((made.provider, len(made.failures)))
    assert reached == [(TENSORRT, 1), (CUDA, 2), (CUDA, 3), (CPU, 4)]
    with pytest.raises(Refusal, match="no kernel image"):
        OnnxEncoder(onnx, "tensorrt")


def test_an_engine_is_kept_under_its_models_hash_unless_it_fails(onnx, faults, tmp_path):
    OnnxEncoder(onnx, engines=tmp_path / "engines")
    assert [path.name for path in tmp_path.glob("engines/*")] == [hashlib.sha256(onnx).hexdigest()]
    faults |= {(name, half): "raises" for name in (TENSORRT, CUDA) for half in (True, False)}
    OnnxEncoder(onnx, engines=tmp_path / "engines")
    assert list(tmp_path.glob("engines/*")) == []


@pytest.mark.parametrize("fault", ["overflows", "raises"])
def test_a_precision_that_fails_is_built_once_and_costs_no_other_engine(
    onnx, faults, tmp_path, monkeypatch, fault
):
    others = [tmp_path / ("a" * 64), tmp_path / "TensorrtExecutionProvider_cache_sm87.timing"]
    for path in others:
        path.touch()
    faults[TENSORRT, True] = fault
    boots = [OnnxEncoder(onnx, engines=tmp_path) for _ in range(3)]
    assert {(each.provider, len(each.failures)) for each in boots} == {(TENSORRT, 1)}
    assert faults["built"] == [True, False]
    assert all(path.exists() for path in others)
    del faults[TENSORRT, True]
    monkeypatch.setattr(onnxruntime, "__version__", "99.0")
    assert OnnxEncoder(onnx, engines=tmp_path).failures == []


def test_a_gpu_that_could_not_start_at_all_is_tried_again(onnx, faults, tmp_path):
    faults |= {(TENSORRT, half): "raises" for half in (True, False)}
    assert OnnxEncoder(onnx, engines=tmp_path).provider == CUDA
    del faults[TENSORRT, True]
    assert OnnxEncoder(onnx, engines=tmp_path).failures == []


def test_an_engine_that_was_cut_short_is_built_again_in_the_same_precision(onnx, faults, tmp_path):
    OnnxEncoder(onnx, engines=tmp_path)
    (tmp_path / hashlib.sha256(onnx).hexdigest() / "cut short").touch()
    assert OnnxEncoder(onnx, engines=tmp_path).failures == []
    assert faults["built"] == [True, True]


def test_a_gpus_padded_batches_give_each_image_its_own_embedding(onnx, faults):
    copies = [picture(seed) for seed in range(GPU_BATCH + 2)]
    alone = [OnnxEncoder(onnx, "cpu").embed([copy])[0] for copy in copies]
    np.testing.assert_allclose(OnnxEncoder(onnx).embed(copies), alone, atol=1e-5)


@pytest.mark.skipif(not HAS_CUDA, reason="this ONNX Runtime has no CUDA provider")
def test_a_real_gpu_starts_in_half_precision(onnx, tmp_path):
    assert OnnxEncoder(onnx, "cuda", tmp_path).failures == []


@pytest.mark.skipif(HAS_CUDA, reason="CUDA would start")
def test_a_silent_fall_back_to_the_cpu_is_reported(onnx, monkeypatch, caplog):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    assert OnnxEncoder(onnx).provider == CPU
    assert "did not start" in caplog.text
    with pytest.raises(Refusal, match="did not start"):
        OnnxEncoder(onnx, "cuda")


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = (
        "import edge_agoe, os, sys; "
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"1 False\n"
