import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import label_sheet
from edge_agoe.labelling.keywords import read_keyword_labels
from edge_agoe.store.selection import Selection
from tests.keywords import xmp
from tests.site import picture


def test_the_daemon_reads_species_keywords_and_tagging_a_file_makes_no_second_image(site):
    site.put("a.jpg", picture(1, 0))
    site.ingest()
    site.store.metadata.list_species({"badger": "Meles meles"})
    digikam = xmp("digiKam:TagsList", "Species/Canids/Red Fox", "Sex/male", "Count/2", "Night")
    path = site.put("a.jpg", picture(1, 0, xmp=digikam))
    site.put("b.jpg", picture(2, 1))
    site.put("b.jpg.xmp", xmp("lr:hierarchicalSubject", "Species|h\u00e9risson", "Species|rat"))
    site.put("c.jpg", picture(3, 2, xmp=xmp("dc:subject", "holiday", "Meles meles")))
    site.put("d.jpg", picture(4, 3, xmp=xmp("dc:subject", "holiday")))
    site.put("e.jpg", picture(5, 4, xmp=digikam[:-30]))
    site.run("watch", site.inbox, "--once", "--no-learn")
    assert [(r.label, r.count, r.sex, r.deployment) for r in site.records()] == [
        ("red fox", "2", "male", "1"),
        ("h\u00e9risson; rat", None, None, "1"),
        ("badger", None, None, "1"),
        *[(None, None, None, "1")] * 2,
    ]
    assert {(r.label_source, r.label_model) for r in site.records()[:3]} == {
        ("machine", "keywords")
    }
    assert site.label(path, "grey fox").added == 1


def test_a_folders_keywords_can_be_imported_later_and_those_not_understood_are_named(site):
    site.put("a.jpg", picture(1, 0))
    site.put("b.jpg", picture(2, 1, xmp=xmp("dc:subject", "stoat")))
    site.ingest()
    with pytest.raises(Refusal, match="name no known species: 'stoat'"):
        read_keyword_labels(site.store, site.inbox)
    site.put("a.jpg", picture(1, 0, xmp=xmp("lr:hierarchicalSubject", "Species|fox")))
    site.store.metadata.list_species({"stoat": ""})
    label_sheet(site.store, read_keyword_labels(site.store, site.inbox), site.inbox)
    assert site.labels() == {"a.jpg": "fox", "b.jpg": "stoat"}


def test_keywords_are_no_ground_truth_until_a_ranger_vouches_for_them(site):
    site.teach(1, 3)
    for file, species in site.put_scenes(4, 4):
        site.put(f"{file}.xmp", xmp("lr:hierarchicalSubject", f"Species|{species}"))
    site.ingest()

    def trusted():
        by_ranger = list(site.store.records.select(Selection(by_ranger=True)))
        examples = [each for each in site.store.labels.examples() if not each.machine]
        return len(by_ranger), len(examples), site.store.predictions.accuracy()

    assert "--vouch" in site.run("label", "--from", site.inbox).stderr
    assert (site.labels()["012.jpg"], trusted()) == ("red bird", (12, 12, (0, 0)))
    assert "--vouch" not in site.run("label", "--from", site.inbox, "--vouch").stderr
    assert trusted() == (16, 16, (4, 4))
