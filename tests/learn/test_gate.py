import pytest

from edge_agoe.accuracy.comparison import Evidence
from edge_agoe.learn import gate
from edge_agoe.learn.benefit import update_benefit
from edge_agoe.learn.trainer import Trainer
from edge_agoe.predict.rollback import roll_back
from tests.backbones import add_backbone, serve_backbone


def outcomes(site):
    return [each.outcome for each in site.store.models.decisions()[1:]]


def in_shadow(site, scale):
    candidate = add_backbone(site, scale)
    with site.store.transaction():
        gate.admit(site.store, candidate, 0)
    return candidate


def teach(site, first, last):
    site.teach(first, last)
    Trainer(site.station).catch_up()


def test_rounds_that_mend_a_poor_backbone_earn_a_promotion_under_the_default_gate(make_site, poor):
    site = make_site(poor)
    teach(site, 1, 16)
    assert (outcomes(site), site.store.models.serving().round) == (["shadow"], None)
    teach(site, 17, 40)
    assert outcomes(site)[-2:] == ["shadow", "promoted"]
    decision = site.store.models.decisions()[-1]
    assert decision.serving == decision.candidate == site.loaded().model.id
    assert decision.figures["candidate"]["error"] < decision.figures["serving"]["error"]
    assert decision.reason.endswith("That is more than chance.")
    update_benefit(site.station)
    benefit = site.store.rounds.current_benefit()
    assert (benefit.events, benefit.second_look_gain) == (8, None)
    assert benefit.adapted_gain[0] > 0.1


@pytest.mark.parametrize("scale", [1e-9, 1.01], ids=["worse", "only different"])
def test_a_candidate_that_is_no_better_is_refused_when_the_next_one_comes(site, scale):
    candidate = in_shadow(site, scale)
    teach(site, 1, 16)
    assert outcomes(site) == ["shadow", "refused", "shadow"]
    decision = site.store.models.decisions()[2]
    assert (decision.candidate, decision.figures["events"]) == (candidate.id, 16)
    assert decision.figures["candidate"]["error"] >= decision.figures["serving"]["error"]
    assert site.store.models.serving() == site.store.models.frozen()
    assert f"refused {candidate.id}" in site.run("models", "list").stdout


def test_a_promoted_backbone_that_falls_behind_is_put_back(site):
    serve_backbone(site, 0)
    teach(site, 1, 16)
    assert outcomes(site)[:2] == ["promoted", "reverted"]
    assert site.store.models.serving() == site.store.models.frozen()


def test_an_event_scores_once_and_only_if_the_candidate_has_not_learned_from_it(make_site):
    site = make_site(export_rounds=99)
    rows = site.teach(1, 8)
    Trainer(site.station).catch_up(judge_now=True)
    site.label_rows([(file, "moth") for file, _ in rows[:16]])
    later = site.put_scenes(9, 16)
    site.ingest()
    for part in later[::2], later[1::2]:
        site.label_rows(part)
        Trainer(site.station).catch_up()
    evidence = site.store.rounds.evidence().candidate
    assert (evidence.events, evidence.frames) == (8, 16)


def test_a_rollback_ends_the_shadow(site):
    in_shadow(site, 1.01)
    roll_back(site.store, site.files.models, site.store.models.frozen().id)
    assert site.store.rounds.evidence() == Evidence(None, None)
