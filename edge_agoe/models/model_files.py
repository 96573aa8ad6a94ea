"""Reading a model's file, and whether this station has PyTorch to convert or train one."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from edge_agoe.errors import Refusal

HAS_TORCH = find_spec("torch") is not None
NO_TORCH = "PyTorch is not installed, so labels teach the head alone."
MAX_BYTES = 2000 * 2**20  # one ONNX file cannot pass 2 GiB, and DeepFaune takes 1.13


@contextmanager
def model_file(path: Path, role: str) -> Iterator[bytes]:
    """Its bytes. A refusal of them gets the file's name, and the role that it was meant for."""
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise Refusal(f"It is not a file of at most {MAX_BYTES >> 20} MiB.")
        yield path.read_bytes()
    except OSError as error:
        flag = flag_of(role)
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check {flag}.") from error
    except Refusal as cause:
        raise Refusal(f"{path} cannot be the {role}. {cause}") from cause


def flag_of(role: str) -> str:
    return "--" + role.removesuffix(" model").replace(" ", "-")


def is_safetensors(data: bytes) -> bool:
    return data[8:9] == b"{"


def require_torch_to_convert() -> None:
    if not HAS_TORCH:
        raise Refusal(
            "Converting it to ONNX needs PyTorch, which is not installed. Give the file that "
            "`edge-agoe models export` writes on a machine that has PyTorch."
        )
