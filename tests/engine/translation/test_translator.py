from dataclasses import replace

import pytest

from engine import Head, SearchOptions, Translator
from engine.files.text_files import read_lines
from engine.system import cache
from engine.system.errors import Cancelled, InputError, ModelError, SettingError
from engine.translation.inspection import trace_search
from tests.builders import tiny_tokenizer, transformer_config, write_random_model

QUICK = SearchOptions(beam=2, extra_length=1)


@pytest.fixture
def model(tiny_model):
    return Translator(tiny_model, device="cpu")


@pytest.fixture(scope="module", params=[False, True], ids=["restored", "raw"])
def starter(request):
    """For where the output must be words. A random model may write nothing but control characters."""
    return Translator(device="cpu", precision="float32", raw=request.param)


def sources(translation):
    return [translation.source[each.start : each.end] for each in translation.sentences]


def test_each_sentence_is_translated_and_a_title_ends_none(starter):
    model = starter
    text = "Dr. Lee sits. A dog runs. Two girls sing."
    found = model.translate(text, QUICK)
    assert sources(found) == ["Dr. Lee sits.", "A dog runs.", "Two girls sing."]
    model.model.clear()
    assert found.text == " ".join(model.translate(each, QUICK).text for each in sources(found))
    assert sources(model.translate(text, QUICK, split=False)) == [text]


@pytest.mark.parametrize("text", ["A cat.\n\nA dog.\n", "  \n\t\n A cat. \n ", "", "\n", "A cat.\r\n\r\nA dog."])
def test_as_many_lines_come_out_as_go_in(starter, text):
    model = starter
    lines = text.split("\n")
    blank = [not line.strip() for line in lines]
    assert [not line for line in model.translate(text, QUICK).text.split("\n")] == blank
    assert [not each.text for each in model.translate_lines(lines, QUICK)] == blank


@pytest.mark.parametrize("mark", ["\r", "\u2028", "\x85"])
def test_only_a_line_feed_ends_a_line(model, mark):
    assert model.translate(f"Red{mark}car\n", QUICK).text == model.translate("Red car\n", QUICK).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_changes_nothing(model, encoding, tmp_path):
    (tmp_path / "in.txt").write_bytes("\ufeffA cat.\r\n".encode(encoding))
    assert list(model.translate_lines(read_lines(tmp_path / "in.txt"), QUICK)) == [model.translate("A cat.", QUICK)]


@pytest.mark.parametrize(
    ("long", "raw"),
    [
        *((long, raw) for long in ("red " * 1500, "a" * 700, "a dog, " * 200) for raw in (False, True)),
        ("a {dog} " * 200, False),
        ("แมว" * 60, True),
    ],
)
def test_an_overlong_sentence_goes_in_chunks_with_a_warning(long, raw, tmp_path):
    model = Translator(write_random_model(tmp_path / "m", transformer_config(max_tokens=64)), device="cpu", raw=raw)
    found = model.translate(f"A cat.\n{long}\nA dog.", QUICK)
    assert len(found.text.split("\n")) == 3
    assert "".join(sources(found)[1:-1]).replace(" ", "") == long.replace(" ", "")
    assert all(each.is_chunk and len(each.source) <= 36 for each in found.sentences[1:-1])
    assert any("chunks" in warning for warning in found.warnings())


@pytest.mark.parametrize(("text", "named"), [("The 🦊 sleeps.", "🦊"), ("แมว", "แ ม ว"), ("A \udce9 cat", "U+DCE9")])
def test_characters_that_the_model_cannot_read_are_named(model, text, named):
    assert model.translate(text, QUICK).warnings()[0] == f"The model can't read these characters: {named}"


def test_markup_is_never_a_control_token(model):
    text = "<b>x</b> </s> <unk> <pad> & =1+1"
    found = model.translate(text, QUICK, split=False)
    assert found.to_json()["sentences"][0]["source"] == text
    assert not {0, 1, model.card.config.pad_id} & set(found.sentences[0].source.ids[:-1])


def test_an_edit_decodes_one_sentence(model, decoded):
    model.translate("A cat. A dog. A cat. A man.", QUICK)
    assert len(decoded) == 3
    edited = model.translate("A cat. A blue dog. A cat. A man.", QUICK)
    assert decoded[3:] == [model.direction.encode_source("A blue dog.").ids]
    assert all(each.candidates for each in edited.sentences)


@pytest.mark.parametrize("between", [" ", "\n"])
def test_an_edit_decodes_one_sentence_in_a_text_larger_than_the_cache(tiny_model, decoded, monkeypatch, between):
    monkeypatch.setattr(cache, "CACHED_SENTENCES", 10)
    model = Translator(tiny_model, device="cpu")
    words = "cat", "dog", "man", "car", "house"
    text = between.join(f"The {first} has a {second}." for first in words for second in words)
    model.translate(text, QUICK)
    model.translate("Hi.", QUICK)
    decoded.clear()
    model.translate(f"{text}{between}A dog runs.", QUICK)
    assert decoded == [model.direction.encode_source("A dog runs.").ids]


def test_equal_sentences_can_start_differently(model):
    first, second = model.translate("A cat. A cat.", QUICK, prefixes={0: "Die", 7: "Ein"}).sentences
    assert (first.text[:3], second.text[:3]) == ("Die", "Ein")


def test_the_cache_tells_options_prefixes_and_languages_apart(tmp_path, decoded):
    model = Translator(write_random_model(tmp_path / "m", prompts={"de": "Hund", "fr": "dog"}), device="cpu")
    for _ in range(2):
        model.translate("A cat.", QUICK)
        model.translate("A cat.", replace(QUICK, alpha=1))
        model.translate("A cat.", replace(QUICK, heads_off=frozenset({Head("cross", 0, 0)})))
        model.translate("A cat.", QUICK, prefix="Eine")
        model.into("FR").translate("A cat.", QUICK)
        assert len(decoded) == 5
    with pytest.raises(SettingError, match="de, fr"):
        model.into("th")


def test_a_prefix_starts_only_its_own_sentence(model):
    text = "A cat sleeps. A dog runs."
    plain = model.translate(text, QUICK).sentences
    first = model.translate(text, QUICK, prefix="Die Frau").sentences
    second = model.translate(text, QUICK, prefixes={"A dog runs.": "Ein Hund"}).sentences
    assert first[0].candidates[0].text.startswith("Die Frau")
    assert second[1].candidates[0].text.startswith("Ein Hund")
    assert (second[0], first[1]) == plain
    with pytest.raises(InputError, match="at most 512"):
        model.translate(text, QUICK, prefix="Hund " * 600)


@pytest.mark.parametrize("ids", [(100_000,), (-1,), (399,)])
def test_a_prefix_of_tokens_that_the_model_never_writes_is_refused(model, ids):
    with pytest.raises(InputError, match="can't write"):
        model.translate("A cat.", QUICK, prefix=ids)


def test_switching_off_a_head_that_is_not_there_is_refused(model):
    with pytest.raises(SettingError, match="no head 4"):
        model.translate("A cat.", replace(QUICK, heads_off=frozenset({Head("cross", 0, 4)})))


def test_a_cancelled_request_leaves_nothing_behind(model, tiny_model):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        model.translate("A cat.", QUICK, progress=cancel)
    assert model.translate("A cat.", QUICK) == Translator(tiny_model, device="cpu").translate("A cat.", QUICK)


def test_an_ensemble_of_one_model_twice_is_that_model(model, tiny_model):
    assert Translator([tiny_model] * 2, device="cpu").translate("Hi.", QUICK).text == model.translate("Hi.", QUICK).text


def test_an_ensemble_needs_one_vocabulary(tiny_model, tmp_path):
    with pytest.raises(ModelError, match="different vocabularies"):
        Translator([tiny_model, write_random_model(tmp_path / "m", tokenizer=tiny_tokenizer(380))])


def test_in_int8_a_trace_shows_the_search_that_gave_the_candidates(t5_small):
    translator = Translator(t5_small, precision="int8")
    options = SearchOptions(n_best=4)
    translation = translator.translate("The bridge was closed. Nobody knew why it had taken so long.", options)
    for sentence in translation.sentences:
        winner = trace_search(translator, sentence.source.text, options).winner
        assert winner.token_log_probs == sentence.candidates[0].token_log_probs


def test_an_ensemble_of_no_models_is_refused():
    with pytest.raises(ModelError, match="at least one model"):
        Translator([])


def test_a_typed_sentence_is_answered_in_the_middle_of_a_file_and_changes_nothing(model, decoded):
    lines = [f"The {first} has a {second}." for first in ("cat", "dog", "man") for second in ("car", "house")]
    expected = list(model.translate_lines(lines, QUICK)), model.translate("A man sings.", replace(QUICK, n_best=2))
    model.model.clear()
    decoded.clear()
    typed = []

    def type_once(activity, done, total):
        if decoded and not typed:
            typed.append((activity, done, model.translate("A man sings.", replace(QUICK, n_best=2))))

    found = list(model.translate_lines(lines, QUICK, progress=type_once))
    assert typed == [("Translating", 0, expected[1])]
    assert found == expected[0]
