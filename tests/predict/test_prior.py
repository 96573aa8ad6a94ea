import numpy as np
import pytest

from edge_agoe.ingest.ingester import Ingester
from edge_agoe.models.heads.head import Posterior
from edge_agoe.models.heads.prior_tracker import PriorTracker
from edge_agoe.predict.prior import current_prior
from tests.embeddings import embed, fit_head
from tests.site import picture


def arrive(site, tint, numbers):
    for number in numbers:
        site.put(f"new{number:03}.jpg", picture(-number, 10**6 + 1000 * number, tint=tint))
    site.ingest()


def test_status_follows_the_prior_with_no_labels_and_a_rare_species_comes_back(site):
    site.teach(1, 12)
    assert site.status()["prior"] == pytest.approx(dict.fromkeys(site.status()["species"], 1 / 3))
    arrive(site, "red", range(1, 60))
    prior = site.status()["prior"]
    assert prior["red bird"] > 0.8
    assert prior["blue bird"] > 0.01
    arrive(site, "blue", range(60, 90))
    assert [record.first_prediction for record in site.records()[-30:]].count("blue bird") >= 28
    assert next(iter(current_prior(site.store))) == "blue bird"


def test_a_restart_changes_nothing(make_site):
    unbroken, restarted = make_site(), make_site()
    for site, starts in ((unbroken, [range(1, 40)]), (restarted, [range(1, 14), range(14, 40)])):
        site.teach(1, 12)
        for numbers in starts:
            arrive(site, "red", numbers)
    assert restarted.store.heads.prior_state.require() == unbroken.store.heads.prior_state.require()
    assert restarted.records()[-1].confidence == unbroken.records()[-1].confidence


def test_labels_correct_an_estimate_that_wrong_predictions_have_led_astray(site):
    site.teach(1, 12)
    arrive(site, "red", range(1, 100))
    assert current_prior(site.store)["red bird"] > 0.7
    truth = ["empty", "green bird", "green bird"]
    site.label_rows([(f"new{number:03}.jpg", truth[number % 3]) for number in range(1, 100)])
    for _ in range(2):  # at once, and when LASU has taken the labels in
        prior = current_prior(site.store)
        assert prior["red bird"] < 0.12
        assert prior["empty"] == pytest.approx(1 / 3, abs=0.08)
        arrive(site, "green", [100])


def test_the_prior_sways_the_species_a_little_and_never_towards_empty():
    random = np.random.default_rng(0)
    head = fit_head(random)
    tracker = PriorTracker(head)
    for target in [0, 1] * 300:
        tracker.observe(head.posterior(embed(random, target, 0.3), []))
    even = Posterior(np.log([0.3, 0.3, 0.3, 0.1]), False, 0)
    deer, empty, fox, unlabelled = np.exp(tracker.adjust(even).log_probabilities)
    assert (empty, unlabelled) == pytest.approx((0.3, 0.1))
    assert 1.5 < deer / fox < 5


def test_novel_frames_have_no_vote():
    tracker = PriorTracker(fit_head(np.random.default_rng(0), events=6))
    before = tracker.state(0, 1)
    tracker.observe(Posterior(np.log([0.7, 0.1, 0.1, 0.1]), True, 0))
    assert tracker.state(0, 1) == before


def test_a_run_of_one_species_at_one_site_leaves_the_next_sites_prior_alone(site):
    site.teach(1, 12)
    ingester, shares = Ingester(site.station), []
    for folder, count in (("north", 40), ("south", 1), ("north", 1)):
        names = [f"{folder}/{len(shares)}-{n}.jpg" for n in range(count)]
        times = range(10**6 * (1 + len(shares)), 10**8, 1000)
        paths = [site.put(n, picture(n, t, tint="red")) for n, t in zip(names, times, strict=False)]
        ingester.ingest_dataset(site.inbox, paths, one_camera=False)
        shares.append(current_prior(site.store)["red bird"])
    assert shares[1] < 0.4 < 0.5 < shares[0] < shares[2]
