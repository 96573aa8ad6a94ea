"""Whether this station has PyTorch. One without it classifies and refits its head, and no more."""

from importlib.util import find_spec

from edge_agoe.errors import Refusal

HAS_TORCH = find_spec("torch") is not None
NO_TORCH = "PyTorch is not installed, so labels teach the head alone."


def require_torch_to_convert() -> None:
    if not HAS_TORCH:
        raise Refusal(
            "Converting it to ONNX needs PyTorch, which is not installed. Give the file that "
            "`edge-agoe models export` writes on a machine that has PyTorch."
        )
