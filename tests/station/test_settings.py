import pytest

from edge_agoe.errors import Refusal
from edge_agoe.station.settings import Settings, load_settings


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    text = "seed = 1\r\nround_labels = 1\r\nscan_seconds = 1\r\ndevice = 'CPU'"
    (tmp_path / "config.toml").write_text(text, encoding="utf-8-sig")
    monkeypatch.setenv("EDGE_AGOE_SEED", "2")
    monkeypatch.setenv("EDGE_AGOE_ROUND_LABELS", "2")
    loaded = load_settings(tmp_path, seed=3, provider=None)
    assert loaded == Settings(seed=3, round_labels=2, scan_seconds=1.0, device="cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round_label = 8", "round_label is not a setting.*round_labels"),
        ("round_labels = 0", "round_labels must be greater than or equal to 1, not .?0"),
        ("round_labels = 1.5", "a valid integer"),
        ("scan_seconds = nan", "greater than or equal to 0.1"),
        ("provider = 'gpu'", "'auto', 'tensorrt', 'cuda' or 'cpu'"),
        ("\nprovider = cuda", "not TOML.*line 2"),
    ],
)
def test_a_bad_setting_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Refusal, match=message):
        load_settings(tmp_path)


def test_a_child_process_gets_the_same_settings(tmp_path, monkeypatch):
    settings = Settings(weights="w.pth", provider="cpu", scan_seconds=0.5)
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings(tmp_path) == settings
