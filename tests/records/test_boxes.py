import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.records.boxes import Box

shares = st.floats(0, 1)
boxes = st.builds(Box.clipped, shares, shares, shares, shares).filter(bool)


@given(*[st.floats()] * 4)
def test_any_numbers_give_a_box_inside_the_frame_or_none(x, y, width, height):
    if box := Box.clipped(x, y, width, height):
        assert min(box.x, box.y) >= 0 < box.area
        assert max(box.x + box.width, box.y + box.height) <= 1 + 1e-9
        assert Box.clipped(*box) == box


@given(boxes, boxes)
def test_overlap_is_symmetric_and_at_most_the_nesting(first, second):
    assert first.overlap(second) == pytest.approx(second.overlap(first))
    assert 0 <= first.overlap(second) <= first.nesting(second) + 1e-9 <= 1 + 1e-6
    assert first.overlap(first) == pytest.approx(1)
