import pytest

from edge_agoe.labelling.dataset import read_dataset
from edge_agoe.models.detector_files import read_detector
from edge_agoe.replay.first_day import play_first_day


@pytest.mark.slow
def test_the_default_detector_has_a_floor_on_real_frames(site, data, real_detector):
    site.use_detector(read_detector(real_detector))
    dataset = read_dataset(data / "forest")
    for day in play_first_day(site.station, dataset, sorted(dataset.labels)[:250]):
        assert day.animal_events_kept >= 90
        assert day.animal_frames_kept > 85
        assert day.empty_frames_dropped > 55  # a quarter of these few have one glare on the lens
        assert min(day.top_box, day.exact_count) > 65
