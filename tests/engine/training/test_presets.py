import pytest

from engine.system.errors import SettingError
from engine.training.presets import make_settings, preset_names, preset_summary, read_settings_file


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_valid_described_and_exportable(name):
    assert not make_settings(name).pre_norm
    assert preset_summary(name).endswith(".")


def test_base_and_big_are_the_papers():
    keys = ("encoder_layers", "d_model", "d_ff", "heads", "dropout", "label_smoothing", "steps", "batch_tokens")
    assert [getattr(make_settings("base"), key) for key in keys] == [6, 512, 2048, 8, 0.1, 0.1, 100_000, 25_000]
    assert [getattr(make_settings("big"), key) for key in keys] == [6, 1024, 4096, 16, 0.3, 0.1, 300_000, 25_000]


def test_a_given_limit_replaces_the_presets():
    settings = make_settings("base", {"minutes": 3})
    assert (settings.steps, settings.epochs, settings.minutes) == (None, None, 3)


def test_none_unsets_only_where_it_is_no_choice():
    settings = make_settings("base", {"clip": "none", "attention": "none"})
    assert (settings.clip, settings.attention) == (None, "none")


def test_a_file_may_spell_values_as_papers_do_and_must_be_utf_8(tmp_path):
    text = '# größer\noptimiser = "AdamW"\nclip = "None"'
    (path := tmp_path / "a.toml").write_text(text, "utf-8-sig")
    settings = make_settings("base", read_settings_file(path))
    assert (settings.optimiser, settings.clip) == ("adamw", None)
    path.write_text(text, "cp1252")
    with pytest.raises(SettingError, match="TOML: save it as UTF-8"):
        read_settings_file(path)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"dropuot": 0.1}, "Did you mean dropout"),
        ({"rate": "nan"}, "rate"),
        ({"heads": 7}, "heads .7. must divide"),
        ({"steps": "none"}, "needs a limit"),
        ({"vocab_size": 100}, "vocab_size"),
        ({"family": "recurrent", "d_model": 33}, "must be even"),
    ],
)
def test_a_bad_setting_is_named(changes, named):
    with pytest.raises(SettingError, match=named):
        make_settings("base", changes)
