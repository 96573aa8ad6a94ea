import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fleet.tables import simulated
from edge_agoe.errors import Refusal
from edge_agoe.protocol.survey import ROWS, Change, pack, unpack

CHANGES = [Change(kind, n, ROWS[kind].dump_json(row).decode()) for kind, n, row in simulated(0, 5)]


@given(st.lists(st.sampled_from([*CHANGES, Change("event", 7, None)])))
def test_changes_make_the_round_trip(changes):
    assert list(unpack(*pack(changes))) == changes


@given(st.integers(0, len(pack(CHANGES)[0]) - 1))
def test_a_file_that_is_cut_short_is_refused(length):
    data, size = pack(CHANGES)
    with pytest.raises(Refusal, match=r"cannot be read|not valid"):
        list(unpack(data[:length], size))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (Change("picture", 1, "[]"), "no known kind"),
        (Change("event", -1, None), "no known kind"),
        (Change("event", 1, "{"), "JSON"),
        (Change("event", 1, " " * 10**6), "more than was reported"),
    ],
)
def test_what_is_no_row_is_refused_with_the_cause(change, words):
    with pytest.raises(Refusal, match=words):
        list(unpack(pack([change])[0], 1000))
