"""Recording what the images cannot say: a species' scientific name, and whose project it is."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from edge_agoe.errors import Refusal
from edge_agoe.records.images import Project
from edge_agoe.records.species import near_name
from edge_agoe.store import Store
from edge_agoe.survey.descriptions import tidy_text

SAMPLING_DESIGNS = (
    *("simpleRandom", "systematicRandom", "clusteredRandom"),
    *("experimental", "targeted", "opportunistic"),
)
CAPTURE_METHODS = "activityDetection", "timeLapse"


def name_species(store: Store, species: str, scientific_name: str) -> str | None:
    """It may have no label yet. Returns a labelled one of which it looks like a misspelling."""
    with store.transaction():
        store.metadata.set_scientific_name(species, tidy_text(scientific_name, "--scientific-name"))
    known, taxa = store.labels.species_counts(), store.metadata.scientific_names()
    return None if species in known else near_name(species, known, taxa)


def read_project(store: Store) -> Project:
    return store.metadata.project.get() or Project()


def describe_project(store: Store, **given: str | None) -> Project:
    choices = {"sampling_design": SAMPLING_DESIGNS, "capture_method": CAPTURE_METHODS}
    changes = {}
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None:
            if value not in choices.get(name, [value]):
                raise Refusal(f"{flag} must be one of {', '.join(choices[name])}.")
            changes[name] = tidy_text(value, flag)
    with store.transaction():
        project = replace(read_project(store), **changes)
        store.metadata.project.set(project)
    return project


def suggest_project(store: Store, given: Mapping[str, str]) -> None:
    """From an imported package. What is already set is kept, and what would be refused is left."""
    known = read_project(store)
    for name, value in given.items():
        if getattr(known, name) is None:
            with suppress(Refusal):
                describe_project(store, **{name: value})
