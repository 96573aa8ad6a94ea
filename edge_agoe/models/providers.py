"""ONNX Runtime's execution providers: which to try, and how to set each one up."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import onnxruntime

from edge_agoe.errors import Refusal

# By the name used in settings, best first.
PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
TENSORRT, CUDA, CPU = PROVIDERS.values()

# A CPU gains nothing from batches. A GPU's batch is fixed, and padded when images are few: then one
# engine serves, and an image's embedding does not depend on how many came with it.
GPU_BATCH = 4
# The GPU's memory is the system's on a Jetson, and by default either provider may take it all.
_GPU_BYTES = 512 * 2**20
# CUDA's arena holds the weights too, and a large model's activations are about twice as large.
_ARENA_PER_BYTE = 3
_SAME_AS_REQUESTED = 1  # and not the next power of two


def choose_providers(asked: str, available: Sequence[str]) -> list[str]:
    """The provider to use, followed by those that take the operators it lacks."""
    present = [name for name in PROVIDERS.values() if name in available]
    if asked == "auto":
        return present
    if PROVIDERS[asked] not in present:
        raise Refusal(
            f"The provider {asked} is not in this ONNX Runtime, which has {', '.join(present)}. "
            "Install onnxruntime-gpu, or set provider to auto."
        )
    return present[present.index(PROVIDERS[asked]) :]


@cache
def share_arena() -> None:
    """For every later session of this process, so only edge-agoe's own programs may call it.

    Before 2.38, glibc seldom reuses a freed block for an aligned one, and every layer's is aligned.
    Without an arena, the heap of a busy daemon can grow by a hundred MiB of such holes.
    """
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT),
        onnxruntime.OrtArenaCfg({"arena_extend_strategy": _SAME_AS_REQUESTED}),
    )


def open_session(
    onnx: bytes,
    providers: Sequence[str],
    *,
    half: bool = False,
    engine: Path | None = None,
    batch: int = GPU_BATCH,
) -> onnxruntime.InferenceSession:
    """`engine` is this model's own folder, because TensorRT's cache takes no notice of weights.

    The timing cache goes beside it.
    """
    options = onnxruntime.SessionOptions()
    # Images run side by side, which scales better than threads within one, and none spins idle.
    options.intra_op_num_threads = 1
    if providers[0] == CPU:
        # An arena of its own would be this session's for good. `share_arena` makes one for all.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    else:
        options.add_free_dimension_override_by_name("batch", batch)
    settings: dict[str, dict[str, object]] = {
        TENSORRT: {"trt_fp16_enable": half, "trt_max_workspace_size": _GPU_BYTES},
        CUDA: {
            "cudnn_conv_algo_search": "HEURISTIC",
            "arena_extend_strategy": "kSameAsRequested",
            "gpu_mem_limit": _GPU_BYTES + _ARENA_PER_BYTE * len(onnx),
        },
    }
    if engine and providers[0] == TENSORRT:
        engine.mkdir(parents=True, exist_ok=True)
        settings[TENSORRT] |= {
            "trt_engine_cache_enable": True,
            "trt_engine_cache_path": str(engine),
            # Timings depend on shapes alone, so the first engine speeds up all later builds.
            "trt_timing_cache_enable": True,
            "trt_timing_cache_path": str(engine.parent),
        }
    session = onnxruntime.InferenceSession(
        in_half_precision(onnx) if half and providers[0] == CUDA else onnx,
        options,
        providers=[(name, settings.get(name, {})) for name in providers],
        enable_fallback=False,  # it would print to standard output, and tell the caller nothing
    )
    session.disable_fallback()  # before 1.23, the argument is ignored
    session._model_bytes = None  # kept only for that fallback
    return session


def in_half_precision(onnx: bytes) -> bytes:
    """TensorRT does this for itself. Lengths stay in float32, where squares cannot overflow."""
    from onnx import load_from_string
    from onnxruntime.transformers import float16

    model = float16.convert_float_to_float16(
        load_from_string(onnx),
        keep_io_types=True,
        op_block_list=[*float16.DEFAULT_OP_BLOCK_LIST, "ReduceL2"],
    )
    return bytes(model.SerializeToString())
