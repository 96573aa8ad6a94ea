"""One change to the deployments: applied whole, followed by their images, and kept for an undo."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby, pairwise

from edge_agoe.errors import Refusal
from edge_agoe.ingest.evidence import Evidence, clashes
from edge_agoe.ingest.scene_matching import SceneMatcher
from edge_agoe.records.deployment import (
    MAX_DEPLOYMENTS,
    Clock,
    Deployment,
    as_moment,
    first_second,
    last_second,
)
from edge_agoe.store import Store
from edge_agoe.store.deployment_changes import DeploymentChange
from edge_agoe.store.deployments import Member

_PLACE = "site", "latitude", "longitude", "timezone"


class Edit:
    def __init__(self, store: Store, change: int) -> None:
        self.store, self._change = store, change
        self.deployments = store.deployments.all()
        self.described: set[int] = set()
        self.regrouped: set[int] = set()  # those that have gained or lost images
        self.moved = 0
        # The ids that have had each name and each camera's, so that a long sheet is not quadratic.
        self._holders: dict[tuple[str, str], set[int]] = defaultdict(set)
        for each in self.deployments.values():
            self._index(each)

    def put(self, deployment: Deployment) -> Deployment:
        _check_dates(deployment)
        before = self.deployments.get(deployment.id)
        if not before and len(self.deployments) >= MAX_DEPLOYMENTS:
            raise Refusal(f"A station takes at most {MAX_DEPLOYMENTS:,} deployments.")
        if other := self._other_with(deployment, "name"):
            raise Refusal(f"There is already a deployment {other.name!r}. Give another name.")
        deployment = self._save(replace(deployment, camera=self._camera_of(deployment, before)))
        self.described.add(deployment.id)
        return deployment

    def remove(self, deployment: Deployment) -> None:
        self.store.deployments.remove(deployment.id)
        del self.deployments[deployment.id]

    def move(self, images: Collection[int], source: int, target: int) -> None:
        if images and source != target:
            self._pass_on_camera(self.deployments[source], self.deployments[target])
            for each in {source, target} - self.regrouped:
                self.store.deployment_changes.note_images(self._change, each)
            self.regrouped |= {source, target}
            self.moved += len(images)
            _move(self.store, images, self.deployments[source], self.deployments[target])

    def match_images(self) -> None:
        self._end_overlaps()
        if any(each.is_described for each in self.deployments.values()):
            for source in list(self.deployments.values()):
                if not source.named or self.store.deployments.contents(source).outside_dates:
                    self._match_again(source)
        for each in list(self.deployments.values()):
            was_emptied = each.id in self.regrouped and each.id not in self.described
            if not each.named and was_emptied and not self.store.deployments.has_images(each.id):
                self.remove(each)
        _regroup(self.store, self.regrouped)

    def _save(self, deployment: Deployment) -> Deployment:
        deployment = self.store.deployments.put(deployment)
        if not deployment.name:
            deployment = self.store.deployments.all()[deployment.id]
        self.deployments[deployment.id] = deployment
        self._index(deployment)
        return deployment

    def _index(self, deployment: Deployment) -> None:
        for key in _keys(deployment):
            self._holders[key].add(deployment.id)

    def _other_with(self, deployment: Deployment, kind: str) -> Deployment | None:
        """One that has the same name, or the same camera."""
        for key in (key for key in _keys(deployment) if key[0] == kind):
            others = map(self.deployments.get, self._holders[key] - {deployment.id})
            if other := next((each for each in others if each and key in _keys(each)), None):
                return other
        return None

    def _camera_of(self, deployment: Deployment, before: Deployment | None) -> int:
        """Deployments that name one camera share its number. 0 asks for a new one."""
        names = deployment.camera_keys
        if not names or (before and names == before.camera_keys):
            return deployment.camera
        if same := self._other_with(deployment, "camera"):
            return same.camera
        others = (each for each in self.deployments.values() if each.id != deployment.id)
        is_taken = deployment.camera and any(
            each.camera == deployment.camera and each.camera_keys for each in others
        )
        return 0 if is_taken else deployment.camera

    def _end_overlaps(self) -> None:
        """A deployment with no end stops when its camera's next one starts."""
        by_camera = defaultdict(list)
        for each in self.deployments.values():
            if each.start and not each.is_unassigned:
                by_camera[each.camera].append(each)
        for family in by_camera.values():
            family.sort(key=lambda each: each.start or "")
            for one, next_ in pairwise(family):
                if not one.overlaps(next_) or self.described.isdisjoint((one.id, next_.id)):
                    continue
                if one.end or one.start == next_.start:
                    raise Refusal(
                        f"{one.name!r} and {next_.name!r} have the same camera at the same time. "
                        "Correct their dates, or give each camera a name of its own."
                    )
                self._save(replace(one, end=next_.start))

    def _match_again(self, source: Deployment) -> None:
        """Its images go where the evidence now points. Only dates can overrule a user's choice."""
        store, clocks = self.store, self.store.clocks.all()
        named = {id_: each for id_, each in self.deployments.items() if each.named}
        evidence = Evidence(store, self.deployments)
        clues = evidence if source.is_unassigned else Evidence(store, named)
        for number, members in groupby(store.deployments.members(source.id), lambda m: m.card):
            card, own, moves = store.cards.get(number), None, defaultdict(list)
            for member in members:
                when = partial(_time_at, member, clocks)
                target = None if source.named else clues.choose(card, own, when)
                if not target and (source.is_unassigned or not source.covers(member.taken)):
                    target = evidence.sibling(source, when)
                if target and target.id != source.id:
                    moves[target.id].append(member)
                    own = target
            for target_id, moved in moves.items():
                times = [as_moment(each.taken) for each in moved if each.taken]
                target = self.deployments[target_id]
                span = (times[0], times[-1]) if times and not source.named else None
                if not (span and clashes(store, card, target, span)):
                    self.move([each.image for each in moved], source.id, target_id)
            if len(moves) == 1 and not source.named and not store.deployments.has_images(source.id):
                self.inherit(source, self.deployments[next(iter(moves))])

    def inherit(self, source: Deployment, heir: Deployment) -> None:
        """What a user had said of the place, and has not said again."""
        known = {name: getattr(source, name) for name in _PLACE if getattr(heir, name) is None}
        self._save(replace(heir, **known))

    def _pass_on_camera(self, source: Deployment, target: Deployment) -> None:
        """A camera that the station found keeps its number and its clock when it is listed."""
        family = [each for each in self.deployments.values() if each.camera == target.camera]
        is_named = any(d.named and d.camera == source.camera for d in self.deployments.values())
        is_new = target.named and not any(self.store.deployments.has_images(d.id) for d in family)
        if is_new and source.state == "found" and not is_named:
            for each in family:
                self._save(replace(each, camera=source.camera))


@contextmanager
def editing(store: Store, description: str) -> Iterator[Edit]:
    with store.transaction():
        before = store.deployments.rows()
        edit = Edit(store, change := store.deployment_changes.open(description))
        yield edit
        edit.match_images()
        is_changed = store.deployment_changes.close(change, before)
    if is_changed:
        SceneMatcher(store).suggest_again(edit.described | edit.regrouped)


def undo(store: Store, expected: int | None = None) -> DeploymentChange:
    """Of the latest change. Images that have since come to a deployment that it made must wait."""
    with store.transaction():
        standing = [each for each in store.deployment_changes.all() if not each.undone_at]
        if not standing:
            raise Refusal("There is no change to undo. See `edge-agoe deployments history`.")
        if expected not in (None, standing[-1].id):
            raise Refusal("The deployments have changed since. Use `edge-agoe deployments undo`.")
        change, now = standing[-1].id, store.deployments.all()
        added = store.deployment_changes.restore_rows(change)
        then, touched = store.deployments.all(), set[int]()
        for (here, there), images in store.deployment_changes.moves(change).items():
            touched |= {here, there}
            if here != there:
                _move(store, images, now[here], then[there])
        store.deployment_changes.finish_undo(change)
        for each in (then[id_] for id_ in added if id_ in then):
            if card := store.deployments.contents(each).card:
                store.deployments.put(Deployment(each.id, "unassigned", found_in=card.folder))
            else:
                store.deployments.remove(each.id)
        _regroup(store, touched)
    SceneMatcher(store).suggest_again(store.deployments.all())
    return standing[-1]


def _move(store: Store, images: Collection[int], source: Deployment, target: Deployment) -> None:
    clocks = store.clocks.all()
    store.clocks.exchange(images, clocks[source.camera], clocks[target.camera])
    store.deployments.move(images, target.id)


def _regroup(store: Store, deployments: Iterable[int]) -> None:
    for deployment in sorted(deployments, reverse=True):  # the oldest keeps a shared event's number
        store.events.regroup(deployment)


def _time_at(member: Member, clocks: Mapping[int, Clock], at: Deployment) -> datetime | None:
    return member.taken if member.is_shifted else clocks[at.camera].corrected(member.taken)


def _keys(deployment: Deployment) -> list[tuple[str, str]]:
    cameras = [("camera", key) for key in sorted(deployment.camera_keys)]
    return [("name", deployment.name.casefold()), *cameras] if deployment.named else cameras


def _check_dates(deployment: Deployment) -> None:
    spans = [("would end before it starts", deployment.start, deployment.end)]
    spans += [("has a downtime that ends before it starts", *span) for span in deployment.downtime]
    for fault, start, end in spans:
        if start and end and first_second(start) > last_second(end):
            raise Refusal(f"Deployment {deployment.name!r} {fault}. Check the dates.")
