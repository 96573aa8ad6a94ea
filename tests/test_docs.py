import re
from dataclasses import fields
from pathlib import Path

import typer

from edge_agoe import Record, Result
from edge_agoe.cli import app
from edge_agoe.doctor.finding import Finding
from edge_agoe.formats import effort
from edge_agoe.formats.records_csv import COLUMNS
from edge_agoe.replay.first_day import FirstDay
from edge_agoe.replay.protocol import Report
from edge_agoe.replay.survey import Answers, SurveyFigures
from edge_agoe.server.catalogue import Listing
from edge_agoe.station.settings import Settings
from edge_agoe.status import ServingModel, Status, Sync, UnassignedCard
from edge_agoe.survey.listing import DeploymentSummary
from edge_agoe.sync.exchange import Summary
from tests.site import picture

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_is_in_its_section_with_all_its_flags():
    sections = REFERENCE.split("\n## ")
    for name, command in commands(typer.main.get_command(app), "edge-agoe"):
        _, group, *subcommand = name.split()
        (section,) = [text for text in sections if text.startswith(f"`edge-agoe {group}`")]
        assert all(re.search(f"`{each}[ `]", section) for each in subcommand), name
        flags = {flag for param in command.params for flag in param.opts if flag.startswith("--")}
        assert flags - {"--state"} <= set(re.findall(r"--[a-z-]+", section)), name


def test_every_setting_column_and_key_is_in_the_reference():
    kinds = Status, ServingModel, Sync, Report, FirstDay, Summary, Listing, Finding
    kinds += DeploymentSummary, UnassignedCard, SurveyFigures, Answers
    names = [
        *Settings.model_fields,
        *COLUMNS,
        *effort.COLUMNS,
        *(f.name for kind in kinds for f in fields(kind)),
    ]
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*ROOT.glob("*.md"), ROOT / "models/README.md", *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]+\.\w+)#?([\w-]*)\)", page.read_text("utf-8")):
            target = (page.parent / file).read_text("utf-8", "replace")  # it may be a picture
            headings = re.findall(r"^#+ (.+)", target, re.M)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in ["", *anchors], (page, file)


def run_example(page):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    names = {}
    exec(f"import torch; torch.manual_seed(0)\n{example}", names)
    return names


def test_the_agoe_example_learns():
    losses = run_example("docs/research/agoe.md")["losses"]
    assert losses[-1] < losses[0]


def test_the_apis_example_runs_and_its_page_has_every_field(site, monkeypatch):
    site.import_deployments(
        "deployment,folder,start,end,ran until\nD,inbox,2025-01-01,2025-01-21,2025-01-21"
    )
    site.teach(1, 3)
    site.ingest([site.put("IMG_0001.JPG", picture(1, 10**5))])
    (site.folder / "new.jpg").write_bytes(picture(2, tint="blue"))
    monkeypatch.chdir(site.folder)
    names = run_example("docs/research/python.md")
    assert (names["rates"].set_index("species").rate["red fox"], names["result"].best_guess) == (
        5,
        "blue bird",
    )
    page = (ROOT / "docs/research/python.md").read_text("utf-8")
    assert [
        f.name for kind in (Record, Result) for f in fields(kind) if f"`{f.name}`" not in page
    ] == []


def test_the_lasu_example_finds_the_prior():
    assert run_example("docs/research/lasu.md")["lasu"].prior[0] > 0.8
