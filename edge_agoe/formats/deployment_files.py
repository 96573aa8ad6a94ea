"""Reading a file of deployments in whichever format it is."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.formats.camtrap_dp import DESCRIPTORS
from edge_agoe.formats.camtrap_dp.package import Package
from edge_agoe.formats.deployment_sheet import DeploymentSheet, parse_deployments, read_tables
from edge_agoe.formats.label_files import is_json, parse_json
from edge_agoe.formats.label_rows import read_bytes


@dataclass(frozen=True)
class DeploymentFile:
    sheet: DeploymentSheet
    package: Path | None = None  # a Camtrap DP, whose media say which image is from where
    project: dict[str, str] = field(default_factory=dict)  # by Project's field


def read_deployments(
    path: Path, encoding: str | None = None, day_first: bool | None = None
) -> DeploymentFile:
    if path.is_dir():
        found = (path / name for name in DESCRIPTORS if (path / name).exists())
        path = next(found, path / "deployments.csv")
    if not is_json(data := read_bytes(path)):
        return DeploymentFile(parse_deployments(read_tables(path, data, encoding), day_first))
    try:
        package = Package.model_validate(parse_json(path, data, encoding))
    except ValidationError as error:
        raise Refusal(f"{path} is no Camtrap DP: {first_problem(error.errors())}.") from error
    parts = package.texts(path.parent, "deployments")
    tables = [
        t for part, text in parts for t in read_tables(path.parent / part, text.encode(), None)
    ]
    return DeploymentFile(parse_deployments(tables, day_first), path, _project(package))


def _project(package: Package) -> dict[str, str]:
    project = package.project if isinstance(package.project, dict) else {}
    people = package.contributors if isinstance(package.contributors, list) else []
    people = sorted(
        (p for p in people if isinstance(p, dict)), key=lambda p: p.get("role") != "contact"
    )
    given = {
        "title": project.get("title"),
        "contact": people[0].get("title") if people else None,
        "sampling_design": project.get("samplingDesign"),
    }
    return {name: value for name, value in given.items() if isinstance(value, str)}
