import pytest

from engine import Translator
from engine.system.errors import SettingError
from engine.training.runner import narrowed
from tests.builders import write_random_model


def opened(folder, **card):
    return Translator(write_random_model(folder / "model", **card), device="cpu", precision="float32")


def test_a_model_with_one_source_refuses_another(tiny_model):
    translator = Translator(tiny_model, source="English", device="cpu", precision="float32")
    assert (translator.card.source_languages, translator.card.target_languages) == (("en",), ("de",))
    assert translator.languages == ("en", "de")
    with pytest.raises(SettingError, match=r"can't translate from 'fr'. It reads: English"):
        translator.into("de", source="fr")


@pytest.mark.parametrize("group", ["", "mul", "roa", "ROMANCE", "fr+es"])
def test_a_model_that_names_no_single_source_takes_any(group, tmp_path):
    translator = opened(tmp_path, source_language=group)
    assert translator.card.source_languages == ()
    french = translator.into("de", source="French")
    assert french.languages == french.into("de").languages == french.direction.languages == ("fr", "de")
    assert translator.languages == (group, "de")
    with pytest.raises(SettingError, match="no language that Beamscope knows"):
        translator.into("de", source="no such tongue")


def test_sentences_are_split_by_the_rules_of_the_source(tmp_path):
    translator = opened(tmp_path, source_language="")
    text = "Er kam am 3. Oktober an."
    counts = [len(translator.into("de", source=each).translate(text).sentences) for each in ("de", "en")]
    assert counts == [1, 2]


def test_a_model_with_no_default_target_picks_none(tmp_path):
    translator = opened(tmp_path, prompts={"deu": "A", "fra": "Two"}, needs_target=True)
    for unchosen in (translator, translator.into(translator.language)):
        with pytest.raises(SettingError, match=r"none was chosen. It offers: deu, fra"):
            unchosen.translate("A dog runs.")
    assert translator.into("fr").translate("A dog runs.").sentences
    with pytest.raises(SettingError, match="Name them with `languages="):
        narrowed(translator.card, None)
    assert narrowed(translator.card, ("en", "fr")).target_language() == "fra"
