"""Judging each new card as a whole, by its scene: to suggest a deployment, or to doubt its own."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from edge_agoe.ingest.evidence import clashes, is_present
from edge_agoe.online.ridge import Floats
from edge_agoe.records.deployment import Card, Deployment, from_moment
from edge_agoe.store import Store
from edge_agoe.store.copies import LostCopy
from edge_agoe.vision.scenes import SAME_SCENE, likeness, texture
from edge_agoe.vision.thumbnails import thumbnail

log = logging.getLogger(__name__)

# These bound the work for one card.
COMPARED_DEPLOYMENTS = 100
_FRAMES = 12  # that stand for a card, or for a deployment
_CACHED_TEXTURES = (COMPARED_DEPLOYMENTS + 1) * _FRAMES  # of 10 kB each
# With fewer events, a card may have no frame that shows the ground.
_EVENTS_TO_DOUBT = 4


class SceneMatcher:
    """It never assigns a card. It only suggests a deployment, or makes the station ask."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._of_image = lru_cache(_CACHED_TEXTURES)(self._texture)

    def shows(self, card: Card, small_copy: bytes) -> bool:
        known = self._textures(self._store.cards.scene_frames(card=card.id))
        return _best(texture(thumbnail(small_copy))[None], known) >= SAME_SCENE

    def compare_next(self) -> bool:
        """For when the cards have been read to their ends. Returns whether one was due."""
        store = self._store
        if not (due := store.cards.next_to_compare()):
            self._of_image.cache_clear()
            return False
        (card, is_new), deployments = due, store.deployments.all()
        own = deployments.get(store.cards.deployment_at(card.id, np.inf) or 0)
        after = own and self._judged(card, own, deployments, is_new=is_new)
        with store.transaction():
            if own and after and after != own and store.deployments.all().get(own.id) == own:
                after = store.deployments.put(after)
                if after.id != own.id:
                    members = (m for m in store.deployments.members(own.id) if m.card == card.id)
                    store.deployments.move([each.image for each in members], after.id)
                    for each in (after, own):
                        store.events.regroup(each.id)
                    return True  # it is still due, and gets its suggestion next
            store.cards.mark_compared(card.id)
        if is_new and after and after.is_unassigned:
            log.info("The card in %s is unassigned. See `edge-agoe status`.", card.folder)
        return True

    def suggest_again(self, changed: Collection[int]) -> None:
        """After an edit of these deployments, which may have given them their first images."""
        store = self._store
        deployments = store.deployments.all()
        for waiting in (each for each in deployments.values() if each.is_unassigned):
            cards = store.cards.in_deployment(waiting.id)
            among = None if waiting.id in changed else {*changed, waiting.suggestion or 0}
            like = self._suggestion(cards[-1], waiting, deployments, among) if cards else None
            if like != waiting.suggestion:
                with store.transaction():
                    store.deployments.suggest(waiting.id, like)

    def _judged(
        self, card: Card, own: Deployment, deployments: Mapping[int, Deployment], *, is_new: bool
    ) -> Deployment:
        """What the card's deployment should now be."""
        if own.is_unassigned:
            return replace(own, suggestion=self._suggestion(card, own, deployments))
        span = self._store.cards.span(card.id, own.id)
        if is_new and span and clashes(self._store, card, own, span):
            return Deployment(state="unassigned", found_in=card.folder)
        if not is_new or own.named or own.start or own.folder:
            return own
        if earlier := self._store.cards.scene_frames(card=card.id, deployment=own.id):
            moved = Deployment(state="unassigned", camera=own.camera, found_in=card.folder)
            return moved if self._has_moved(card, earlier) else own
        # It may be a formatted card under a new name. Two folders side by side are a user's choice.
        like = None if own.is_described else self._suggestion(card, own, deployments)
        if not (like and span and self._is_idle(deployments[like], *span)):
            return own
        last = self._store.deployments.contents(deployments[like]).card
        is_beside = last and is_present(self._store, last) and not deployments[like].is_described
        return replace(own, state="found" if is_beside else "unassigned", suggestion=like)

    def _suggestion(
        self,
        card: Card,
        own: Deployment,
        deployments: Mapping[int, Deployment],
        among: Collection[int] | None = None,
    ) -> int | None:
        cards = self._store.cards
        frames, scores = self._textures(cards.scene_frames(card=card.id)), {}
        for id_ in self._store.deployments.latest(COMPARED_DEPLOYMENTS):
            is_other = id_ != own.id and id_ in deployments and not deployments[id_].is_unassigned
            if is_other and (among is None or id_ in among):
                scores[id_] = _best(frames, self._textures(cards.scene_frames(deployment=id_)))
        if max(scores.values(), default=0) < SAME_SCENE:
            return None
        like, span = deployments[max(scores, key=scores.__getitem__)], cards.span(card.id)
        # The next deployment at that site may have no image yet.
        there = [like, *(d for d in deployments.values() if like.site and d.site == like.site)]
        taken = span and from_moment(sum(span) / 2)
        return next((each for each in there if each.covers(taken)), like).id

    def _has_moved(self, card: Card, earlier: Sequence[int]) -> bool:
        """The earlier frames agree on their scene, and none of the card's shows it."""
        known = self._textures(earlier)
        frames = self._textures(self._store.cards.scene_frames(card=card.id))
        if min(len(known), len(frames)) < _EVENTS_TO_DOUBT:
            return False
        among = likeness(known, known) * (1 - np.eye(len(known)))
        return bool(np.median(among.max(axis=1)) >= SAME_SCENE > _best(frames, known))

    def _is_idle(self, deployment: Deployment, first: float, last: float) -> bool:
        contents = self._store.deployments.contents(deployment)
        start, end = (from_moment(moment).isoformat() for moment in (first, last))
        return start > (contents.last_image or "") or end < (contents.first_image or "")

    def _textures(self, images: Sequence[int]) -> Floats:
        """Of some that are spread over them all, and more of the last, as a scene changes."""
        steps = np.linspace(0, 1, _FRAMES) ** 0.5 * (len(images) - 1)
        chosen = images if len(images) <= _FRAMES else {images[round(step)] for step in steps}
        return np.array([each for each in map(self._of_image, chosen) if each is not None])

    def _texture(self, image: int) -> Floats | None:
        try:
            return texture(thumbnail(self._store.copies.of(image)))
        except (LostCopy, OSError):  # a copy from before format 5 has no checksum
            return None


def _best(some: Floats, others: Floats) -> float:
    return float(likeness(some, others).max()) if len(some) and len(others) else 0.0
