from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.formats.cells import protect, unprotect


@given(st.text("=+-@'\t\ra1"))
def test_protected_text_is_no_formula_and_reads_back_as_it_was(text):
    assert not protect(text).startswith(("=", "+", "-", "@", "\t", "\r"))
    assert unprotect(protect(text)) == text


def test_ordinary_text_is_left_alone():
    assert protect("'i'iwi") == "'i'iwi"
