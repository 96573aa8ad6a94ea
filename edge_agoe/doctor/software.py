"""The libraries: whether they load, and whether they are the builds that this device needs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from edge_agoe.doctor.finding import Finding, failure, ok, refused, warning
from edge_agoe.doctor.runtime import check_for_abort
from edge_agoe.errors import Refusal
from edge_agoe.models.model_files import HAS_TORCH, NO_TORCH
from edge_agoe.station.settings import Settings

JETPACK_6 = 36  # as Jetson Linux numbers it
REBUILD = "Run firmware_scripts/install.sh --rebuild, with --nvidia on a Jetson."

_RUNTIMES = "onnxruntime", "onnxruntime-gpu"
_GPU_NODES = "nvidia0", "nvidiactl", "nvmap", "nvhost-gpu", "nvgpu/igpu0/ctrl"


@dataclass(frozen=True)
class Board:
    jetson_linux: int | None
    gpu_nodes: Sequence[Path]
    has_offline_cores: bool = False

    @classmethod
    def read(cls, root: Path = Path("/")) -> "Board":
        release = root / "etc/nv_tegra_release"
        found = release.exists() and re.search(r"R(\d+)", release.read_text())
        nodes = [path for name in _GPU_NODES if os.path.exists(path := root / "dev" / name)]
        cores = root.glob("sys/devices/system/cpu/cpu[0-9]*/online")
        offline = any(core.read_text().strip() == "0" for core in cores)
        return cls(int(found[1]) if found else None, nodes, offline)

    @property
    def has_gpu(self) -> bool:
        return bool(self.jetson_linux or self.gpu_nodes)


def installed_versions() -> dict[str, str]:
    wanted = (*_RUNTIMES, "numpy")
    return {name: each.version for name in wanted for each in metadata.distributions(name=name)}


def check_wheels(board: Board, versions: Mapping[str, str]) -> Iterator[Finding]:
    if all(name in versions for name in _RUNTIMES):
        yield failure(
            "wheels",
            "onnxruntime and onnxruntime-gpu are both installed, and have the same files.",
            "Run `pip uninstall onnxruntime onnxruntime-gpu`, and install only the second again.",
        )
    else:
        yield ok("wheels", ", ".join(f"{name} {version}" for name, version in versions.items()))
    if board.jetson_linux == JETPACK_6 and not versions.get("numpy", "1.").startswith("1."):
        yield warning(
            "wheels",
            f"numpy is {versions['numpy']}, and NVIDIA's builds for JetPack 6 are for numpy 1.",
            "Run `pip install 'numpy<2'`.",
        )


def check_providers(board: Board, settings: Settings) -> Iterator[Finding]:
    if closed := [node for node in board.gpu_nodes if not os.access(node, os.R_OK | os.W_OK)]:
        remedy = "Add this user to the groups video and render, and start the service again."
        yield warning("providers", f"This user cannot open {closed[0]}.", remedy)
    if board.has_offline_cores and (abort := check_for_abort()):
        yield abort
        return
    try:
        import onnxruntime

        from edge_agoe.models.providers import CPU, choose_providers

        chosen = choose_providers(settings.provider, onnxruntime.get_available_providers())
    except Refusal as refusal:
        yield refused("providers", refusal, REBUILD)
    except (ImportError, AttributeError) as error:  # as when one of two wheels was uninstalled
        yield failure("providers", f"ONNX Runtime does not load: {error}.", REBUILD)
    else:
        if board.has_gpu and settings.provider == "auto" and chosen == [CPU]:
            detail = "There is a GPU, and this ONNX Runtime is built for the CPU alone."
            yield warning("providers", detail, f"Put onnxruntime-gpu in its place. {REBUILD}")
        else:
            yield ok("providers", ", ".join(chosen))


def check_trainer(board: Board, settings: Settings) -> Iterator[Finding]:
    if not HAS_TORCH:
        yield ok("trainer", NO_TORCH)
        return
    try:
        import timm  # noqa: F401  its torchvision fails beside a torch that it was not built for
        import torch

        from edge_agoe.learn.compute import choose_compute

        compute = choose_compute(settings)
        torch.from_numpy(torch.ones(2, device=compute.device).mul(2).cpu().numpy())
    except Refusal as refusal:
        yield refused("trainer", refusal, REBUILD)
    except (ImportError, OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        yield failure("trainer", f"PyTorch does not work: {cause}.", REBUILD)
    else:
        name = f"torch {torch.__version__}"
        if not board.has_gpu or settings.device == "cpu" or compute.device.type != "cpu":
            yield ok("trainer", f"{name} on {compute.device.type}")
        elif torch.version.cuda:
            remedy = "Check the driver, and that this build is for this JetPack or CUDA."
            yield warning("trainer", f"There is a GPU, and {name} cannot use it.", remedy)
        else:
            yield warning("trainer", f"There is a GPU, and {name} is built for the CPU.", REBUILD)
