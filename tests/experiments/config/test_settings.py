from pathlib import Path

import pytest

from harp.experiments.config.presets import PRESETS
from harp.experiments.config.resolve import change, parse_assignments, resolve
from harp.experiments.config.settings import Budget, Settings
from harp.graph import HomophilyGate
from harp.protocols import InputError


def test_overrides_beat_the_file_which_beats_the_preset():
    Path("c.toml").write_text('preset = "dialogue"\nseed = 1\n[understand.gate]\nitem_floor = 0.1')
    settings = resolve({"seed": 2}, "c.toml")
    assert (settings.preset, settings.seed) == ("dialogue", 2)
    assert settings.understand["gate"]["item_floor"] == 0.1
    assert settings.understand["gate"]["user_floor"] == 0.3


def test_one_spelling_in_a_flag_a_file_and_python():
    Path("c.toml").write_text("understand.gate.item_floor = 0.2")
    assert (
        resolve(parse_assignments(["understand.gate.item_floor=0.2"]))
        == resolve(config="c.toml")
        == resolve({"understand.gate": HomophilyGate(item_floor=0.2)})
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(encoding):
    Path("c.toml").write_bytes("# café\r\nseed = 7\r\n".encode(encoding))
    assert resolve(config="c.toml").seed == 7


def test_a_preset_of_ones_own_extends_another():
    Path("mine.toml").write_text('extends = "harp"\nsync.critic = "coverage"')
    settings = resolve({"preset": "mine.toml"})
    assert (settings.preset, settings.sync["critic"]["use"]) == ("mine", "coverage")


@pytest.mark.parametrize("preset", PRESETS)
def test_resolved_settings_survive_being_stored(preset):
    settings = resolve({"preset": preset})
    assert change(Settings.model_validate_json(settings.model_dump_json()), {}) == settings


def test_a_new_implementation_keeps_only_the_settings_that_it_shares():
    before = resolve({"understand.gate.item_floor": 0.2, "transmit.neighbours.k": 4})
    after = change(before, {"understand.gate": "off", "transmit.neighbours": "off"})
    assert after.understand["gate"] == {"use": "off"}
    assert after.transmit["neighbours"]["k"] == 4


def test_a_whole_stage_is_turned_off_or_taken_from_a_preset():
    assert {choice["use"] for choice in resolve({"sync": "off"}).sync.values()} == {"off"}
    assert resolve({"sync": "memory"}).sync == resolve({"preset": "memory"}).sync


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (0, Budget(dollars=0)),
        ("$0.50", Budget(dollars=0.5)),
        ("2usd", Budget(dollars=2)),
        ("2M", Budget(tokens=2_000_000)),
        ("5000 tokens", Budget(tokens=5000)),
        ("none", Budget()),
    ],
)
def test_budgets(given, expected):
    assert resolve({"budget": given}).budget == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\nsead = 2", r"c.toml, line 2: Unknown setting 'sead'. Did you mean 'seed'"),
        ("item_floor = 1", "mean 'understand.gate.item_floor'"),
        ("[understand.gate]\nitem_floor = 3", "line 2: Bad value for understand.gate.item_floor"),
        ('understand.gates = "off"', "mean 'understand.gate'"),
        ('understand.gate = "homophyly"', "mean 'homophily'"),
        ("model = gpt", "line 1, column 9"),
        ('model = "m"\nbase_url = "localhost:8000"', "http://localhost:8000/v1"),
        ('budget = "lots"', "5usd"),
    ],
)
def test_a_bad_file_gets_its_line_and_a_remedy(text, message):
    Path("c.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve(config="c.toml")
