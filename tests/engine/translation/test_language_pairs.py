from pathlib import Path

import polib
import pytest

from engine import Translator, translate_document
from engine.system.errors import SettingError
from engine.training.create import card_for_corpus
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
        card_for_corpus(translator.card, None, [("a", "b")])
    assert card_for_corpus(translator.card, ("en", "fr"), []).target_language() == "fra"


def translated_po(translator, tmp_path, label=""):
    source, output = tmp_path / "in.po", tmp_path / "out.po"
    header = f'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n"Language: {label}\\n"\n'
    source.write_text(f'{header}\nmsgid "A dog runs."\nmsgstr ""\n')
    translate_document(translator, source, output)
    return polib.pofile(str(output)).metadata["Language"]


@pytest.mark.parametrize(
    ("offered", "to", "label", "expected"),
    [
        (["por", "pob"], "pt-BR", "", "pt_BR"),
        (["kor_Hang", "fra_Latn"], "fr", "", "fr"),
        (["kor_Hang", "fra_Latn"], "ko", "", "ko"),
        (["kor_Hang", "fra_Latn"], "ko", "ko_KR", "ko_KR"),
        (["pbt_Arab", "fra_Latn"], "ps", "ps", "ps"),
        (["zh", "fr"], "zh", "zh_TW", "zh"),
    ],
)
def test_a_document_is_labelled_with_what_the_model_wrote(tmp_path, offered, to, label, expected):
    translator = opened(tmp_path, prompts=dict.fromkeys(offered, ""), needs_target=True)
    assert translated_po(translator.into(to), tmp_path, label) == expected


@pytest.mark.parametrize(("own", "to"), [("srp_Cyrl", "sr-Latn"), ("zh", "zh-TW"), ("zho_Hant", "zh-CN")])
def test_a_script_that_the_model_does_not_write_is_refused(tmp_path, own, to):
    translator = opened(tmp_path, prompts=dict.fromkeys([own, "fr"], ""))
    with pytest.raises(SettingError, match=r"can't write .*\(.*ask for that with `to="):
        translator.into(to)


def test_a_prompt_names_the_variety():
    translator = Translator(Path(__file__).parents[2] / "fixtures" / "models" / "llama", to="pt-BR", device="cpu")
    ids = translator.direction.encode_source("Hi.").ids
    assert "Portuguese (Brazil)" in translator.decoding.tokenizer.decode(ids).text
