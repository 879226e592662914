"""BART, mBART, M2M-100, NLLB, mT5 and MADLAD-400, as `transformers` saves them."""

import shutil
from functools import partial

import pytest

from engine import (
    CorpusSpec,
    Glossary,
    RunConfig,
    SearchOptions,
    Translator,
    Why,
    align,
    average,
    inspect,
    trace_search,
    train,
)
from engine.backends.cpu.model import CompiledTransformer
from engine.system.errors import ModelError, SettingError
from engine.training.create import create_run
from engine.training.dataset import Pairs
from engine.training.presets import make_settings
from engine.translation.completion import alternative_words
from tests.builders import PAIRS
from tests.engine import small_peers as peers
from tests.engine.comparing import AWKWARD, Told, translator_differences
from tests.engine.training.small_runs import SMALL, write_corpus

MODELS = {
    "bart": (peers.write_bart, Told()),
    "bart, unforced": (partial(peers.write_bart, forced=False), Told()),
    "bart, older files": (lambda folder: peers.split_into_older_files(peers.write_bart(folder)), Told()),
    "m2m-100": (peers.write_m2m_100, Told("French", "th", "fr", "th")),
    "nllb": (peers.write_nllb, Told("fr", "de", "fra_Latn", "deu_Latn")),
    "nllb, legacy": (partial(peers.write_nllb, legacy_behaviour=True), Told("fr", "de", "fra_Latn", "deu_Latn")),
    "mbart-50": (peers.write_mbart, Told("th", "de-AT", "th_TH", "de_DE")),
    "mbart-50, pieces": (peers.write_mbart_with_pieces_alone, Told("th", "de")),
    "mbart-25": (partial(peers.write_mbart, fifty=False), Told("fr", "de", "fr_XX", "de_DE")),
    "madlad": (peers.write_madlad, Told(None, "German", prompt="<2de> ")),
    "mt5": (peers.write_mt5, Told()),
    "mt5, added": (partial(peers.write_mt5, added=("<2de>", "<2fr>", "ß", "🦊")), Told(None, "de", prompt="<2de> ")),
}
SHORT = SearchOptions(beam=2, n_best=2, extra_length=3)


@pytest.fixture(scope="module")
def folder_of(request, tmp_path_factory):
    folders = {}

    def written(name):
        if name not in folders:
            real = [request.getfixturevalue("shared_data") / "m2m100"] if name == "m2m-100" else []
            folders[name] = MODELS[name][0](tmp_path_factory.mktemp("peer"), *real)
        return folders[name]

    return written


def opened(folder, name, **settings):
    told = MODELS[name][1]
    return Translator(folder, told.target, source=told.source, device="cpu", **settings)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("nllb, legacy", "mbart-50, pieces")])
def test_it_equals_transformers(name, folder_of):
    found = translator_differences(folder_of(name), MODELS[name][1])
    assert found.are_small, found


def test_an_old_nllb_names_its_source_last(folder_of):
    translator = opened(folder_of("nllb, legacy"), "nllb, legacy", precision="float32")
    assert translator.direction.encode_source("Hi.").pieces[-2:] == ("</s>", "fra_Latn")
    assert translator.translate("Hi.", SHORT).sentences[0].candidates[0].tokens.pieces[0] == "deu_Latn"


@pytest.mark.parametrize("name", ["mbart-50", "mbart-25"])
def test_mbart_with_its_sentencepiece_model_alone(name, folder_of, tmp_path):
    folder = peers.write_mbart_with_pieces_alone(tmp_path, fifty=name == "mbart-50")
    expected, found = (opened(each, name, precision="float32", raw=True) for each in (folder_of(name), folder))
    assert found.card.source_tokens == expected.card.source_tokens
    for text in ("A dog runs.", *AWKWARD):
        assert found.direction.encode_source(text).ids == expected.direction.encode_source(text).ids
    assert found.translate("A dog runs.", SHORT).text == expected.translate("A dog runs.", SHORT).text


@pytest.mark.parametrize("name", ["bart", "m2m-100", "nllb", "mbart-25", "madlad", "mt5, added"])
def test_every_way_to_search_opens_alike_on_the_tuned_model(name, folder_of):
    translator = opened(folder_of(name), name)
    assert isinstance(translator.decoding.fast, CompiledTransformer)
    opening = translator.direction.tokenizer.frame.forced_opening
    assert len(opening) == (name in ("bart", "m2m-100", "nllb"))
    plain = translator.translate("A dog runs.", SHORT).sentences[0]
    best = plain.candidates[0].tokens
    typed = translator.translate("A dog runs.", SHORT, prefix="Ein Hund").sentences[0]
    picked = translator.translate("A dog runs.", SHORT, prefix=best.ids[len(opening) :][:2]).sentences[0]
    assert typed.text.startswith("Ein Hund")
    assert picked.candidates[0].tokens.ids[: len(opening) + 2] == best.ids[: len(opening) + 2]
    for each in (*plain.candidates, *typed.candidates):
        assert each.tokens.ids[: len(opening)] == opening
        assert each.tokens.spans[: len(opening)] == (None,) * len(opening)
        assert not any(piece in each.text for piece in each.tokens.pieces[: len(opening)])
    tree = trace_search(translator, "A dog runs.", SHORT)
    assert tree.winner.ids == best.ids
    assert tree.greedy.ids[: len(opening)] == opening
    attention = inspect(translator, "A dog runs.", best, SHORT)
    assert attention.target.score == pytest.approx(plain.candidates[0].score, abs=0.02)
    assert len(align(inspect(translator, "A dog runs.", "Ein Hund rennt.")).target_words) == 3
    assert alternative_words(translator, "A dog runs.", "Ein ", SHORT)


@pytest.mark.parametrize("name", ["bart", "nllb", "mbart-25"])
def test_the_aids_and_the_explanations_keep_the_opening(name, folder_of, tmp_path):
    translator = opened(folder_of(name), name)
    opening = translator.direction.tokenizer.frame.forced_opening
    aided = translator.into(
        translator.language,
        source="en",
        glossary=Glossary([("dog", "Hund")], ("en", "de")),
        memory=write_corpus(tmp_path / "memory.tsv", PAIRS),
    )
    sentence = aided.translate("A dog runs in the park.", SHORT).sentences[0]
    assert "Hund" in sentence.text
    # The sentence itself may have gone back to the model's own words, so the memory's search is asked for too.
    assert aided.model_for(sentence.source) is not aided.decoding.fast
    assert aided.search(sentence.source, SHORT).hypotheses[0].ids[: len(opening)] == opening
    why = Why(translator, "A dog runs.", "Ein Hund rennt.", range(2), options=SHORT)
    patched = why.translate_patched("A cat runs.", [])
    for each in (*sentence.candidates, patched):
        assert each.tokens.ids[: len(opening)] == opening
    assert why.attribution().of_source.shape[-1] == len(translator.direction.encode_source("A dog runs."))


def test_both_languages_change_the_translation_and_neither_is_guessed(folder_of):
    translator = Translator(folder_of("nllb"), device="cpu", precision="float32")
    assert translator.source_language == "eng_Latn"
    with pytest.raises(SettingError, match="into 202 languages, and none was chosen"):
        translator.translate("A dog runs.")
    pairs = [("en", "de"), ("en", "fr"), ("es", "fr")]
    found = [translator.into(to, source=source).translate("A dog runs.", SHORT).sentences[0] for source, to in pairs]
    assert [each.source.pieces[0] for each in found] == ["eng_Latn", "eng_Latn", "spa_Latn"]
    assert [each.candidates[0].tokens.pieces[0] for each in found] == ["deu_Latn", "fra_Latn", "fra_Latn"]
    assert len({each.candidates[0].score for each in found}) == 3
    assert [translator.into(to).language for to in ("zh", "zh-TW", "ar", "no")] == [
        "zho_Hans",
        "zho_Hant",
        "arb_Arab",
        "nob_Latn",
    ]
    with pytest.raises(SettingError, match="can't translate from 'Klingon'"):
        translator.into("de", source="Klingon")


def test_madlad_offers_the_languages_of_its_tags(folder_of):
    assert Translator(folder_of("madlad"), precision="float32").card.target_languages == ("de", "fr", "zh", "zh_Hant")


def test_a_token_added_in_tokenizer_json_is_read_and_may_be_written(folder_of):
    translator = opened(folder_of("mt5, added"), "mt5, added", precision="float32")
    tokens = translator.decoding.tokenizer.encode_target("groß🦊")
    assert not tokens.unreadable
    assert not set(tokens.ids) & set(translator.card.config.banned_ids)
    assert translator.decoding.tokenizer.decode(tokens.ids).text == "groß🦊"


@pytest.mark.parametrize("name", ["bart", "m2m-100", "nllb", "mbart-50", "madlad", "mt5, added"])
def test_a_typed_control_token_stays_text(name, folder_of):
    translator = opened(folder_of(name), name, precision="float32", raw=True)
    typed = ["</s>", "<s>", "<pad>", "<mask>", "__de__", "deu_Latn", "de_DE", "<2fr>", "<2translate>"]
    tokens = translator.direction.encode_source(" ".join(typed))
    assert not {piece for piece, span in zip(tokens.pieces, tokens.spans, strict=True) if span} & set(typed)


@pytest.mark.parametrize("name", ["bart", "nllb", "mbart-25", "mbart-50, pieces", "madlad", "mt5, added"])
def test_it_is_fine_tuned_saved_opened_and_averaged(name, folder_of, tmp_path):
    corpus = CorpusSpec(files=(write_corpus(tmp_path / "pairs.tsv", PAIRS),), languages=("fr", "de"))
    settings = make_settings("base", SMALL, {"steps": 4, "min_checkpoints": 2, "dropout": 0})
    config = RunConfig(corpus=corpus, valid=corpus, base_model=str(folder_of(name)), settings=settings, device="cpu")
    run = create_run(tmp_path / "run", config)
    train(run.folder)
    base = Translator(folder_of(name), None if name == "bart" else "de", source="fr", precision="float32", raw=True)
    tuned = Translator(average(run.last_checkpoints(2), tmp_path / "mean"), precision="float32", raw=True)
    assert tuned.languages == (("fr", "de") if name == "bart" else base.languages)  # BART names none of its own
    english, german = run.validation_pairs()[0]
    source, target = (side[0].tolist() for side in Pairs(run.data_folder / "valid", 0, 0).tensors([0]))
    before, after = (inspect(each, english, german) for each in (base, tuned))
    assert tuple(source) == before.source.ids == after.source.ids
    assert tuple(target) == before.target.tokens.ids == after.target.tokens.ids
    assert after.target.log_prob > before.target.log_prob


def test_a_missing_vocabulary_is_named(folder_of, tmp_path):
    folder = shutil.copytree(folder_of("mbart-50"), tmp_path / "m")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match=r"neither tokenizer\.json nor sentencepiece\.bpe\.model"):
        Translator(folder)
