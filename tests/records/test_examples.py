from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.records.examples import Example, balanced_sample


def examples(species):
    return [
        Example(number, number, f"{number * 7919 % 1009:04}", number, name, fresh=False)
        for number, name in enumerate(species)
    ]


@given(st.lists(st.sampled_from("aaaaaabbbcd"), max_size=200), st.integers(4, 60))
def test_the_memory_is_bounded_balanced_and_holds_each_newest_label(species, capacity):
    everything = examples(species)
    memory = balanced_sample(everything, capacity)
    assert len(set(memory)) == len(memory) == min(capacity, len(species))
    held = Counter(example.species for example in memory)
    for name, count in Counter(species).items():
        assert held[name] == count or held[name] >= max(held.values()) - 1
    assert set({each.species: each for each in everything}.values()) <= set(memory)


def test_a_full_memory_still_holds_old_labels():
    memory = balanced_sample(examples("a" * 1000), 100)
    assert sum(example.label < 500 for example in memory) > 15


def test_a_busy_site_crowds_no_other_out_of_the_memory():
    sites = [1, 2] * 5 + [3] * 990
    examples = [
        Example(n, n, f"{999 - n:03}", n, "deer", False, deployment=d) for n, d in enumerate(sites)
    ]
    kept = [each.deployment for each in balanced_sample(examples, 30)]
    assert (kept.count(1), kept.count(2), kept.count(3)) == (5, 5, 20)
