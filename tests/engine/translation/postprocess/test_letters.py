import random

import pytest

from benchmarks.letters import FIRST_HELD_BACK, mask, measure, read_pairs, writable_by
from engine.translation.postprocess import letters
from engine.translation.postprocess.letters import GAP, Filling, Speller
from tests.engine.text.awkward_texts import assert_linear_steps, random_texts


def can_write(character):
    """As t5-small."""
    return character.isascii() or character in "£«®°»ÉÎÜßàáâäçèéêîóôöùûüăşţșț–—‘’“”„•€"


def restore(language, wanted, source=""):
    """Masks `wanted`, and returns it as it is restored, with whether any of that was a guess."""
    text, _ = mask(wanted, can_write)
    assert GAP in text
    fillings = Speller(language, can_write).fill(text, source)
    restored = text.replace(GAP, "{}").format(*(filling.text for filling in fillings))
    return restored, any(filling.is_guess for filling in fillings)


def test_each_gap_gets_a_filling_at_its_place():
    fillings = Speller("de", can_write).fill("⁇sterreich exportiert ⁇l.", "Austria exports oil.")
    assert fillings == [Filling(0, "Ö", False), Filling(22, "Ö", False)]


@pytest.mark.parametrize(
    ("language", "wanted"),
    [
        ("de", "Ihre Änderungen wurden gespeichert."),
        ("de-AT", "Die Ölfirma und der Änderungsantragstext"),
        ("de", "ÖFFNEN SIE DIE GERÄTE"),
        ("fr", "Ma sœur a un cœur."),
        ("fr", "Œuvres naïves. Ça va. À demain ! Êtes-vous là ?"),
        ("fr", "« À TRÈS VITE, MA SŒUR »"),
        ("es", "El niño está aquí."),
        ("ro", "Țara mea. Știu. Ăsta e."),
        ("ro", "Ştiu că eşti aici."),
        ("ro", "ATENȚIE, BUCUREȘTI"),
    ],
)
def test_the_language_settles_common_words(language, wanted):
    assert restore(language, wanted) == (wanted, False)


@pytest.mark.parametrize("language", ["de", "", "no-such-language"])
@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("Mr Muñoz paid.", "Herr Muñoz zahlte."),
        ("The car of Muñoz", "Muñozs Auto"),
        ("The Škoda works in Łódź", "Die Škodawerke in Łódź"),
        ("Muñoz", "MUÑOZ"),
        ("MUÑOZ", "Muñoz"),
        ("Dvořák met Åsa.", "Åsa traf Dvořák."),
        ("IFNα, IFNβ and 5 µm", "IFNα, IFNβ und 5 µm"),
        ("We won 🏆 with AquaPure™ ± 2.", "Wir gewannen 🏆 mit AquaPure™ ± 2."),
        ("He said ‹yes› in 北京.", "Er sagte ‹ja› in 北京."),
        ("Water™ is good.", "Wasser™ ist gut."),
    ],
)
def test_the_source_settles_names_and_symbols(language, source, wanted):
    assert restore(language, wanted, source) == (wanted, False)


@pytest.mark.parametrize(
    ("language", "source", "wanted"),
    [
        ("de", "Muñoz sells oil 🏆", "Muñoz verkauft Öl 🏆"),
        ("fr", "In Paris, we won 🏆 today.", "À Paris, nous avons gagné 🏆 hier."),
        ("fr", "🏆 We won.", "🏆 Nous avons gagné."),
    ],
)
def test_letters_and_symbols_are_told_apart(language, source, wanted):
    assert restore(language, wanted, source)[0] == wanted


@pytest.mark.parametrize(
    ("language", "source", "wanted"),
    [
        ("de", "Mr Ozgan", "Herr Özgan"),
        ("de", "", "Ölen Sie das Ökodingsda"),
        ("de", "El Pais wrote it.", "El País schrieb es."),
        ("fr", "Mr Zoric and Mr Sinclaik", "M. Zorić et M. Sinclaïk"),
        ("ro", "", "Șlefuiți. Ținuta. O POARTĂ"),
    ],
)
def test_a_guess_is_marked(language, source, wanted):
    assert restore(language, wanted, source) == (wanted, True)


@pytest.mark.parametrize(("language", "text"), [("de", "Es ist ⁇ gut."), ("fr", "Il a 5 ⁇ ici."), ("", "a⁇b")])
def test_nothing_is_made_up_where_nothing_fits(language, text):
    assert Speller(language, can_write).fill(text, "plain") == [Filling(text.index(GAP), "", True)]


def test_a_word_list_is_loaded_only_when_needed(monkeypatch):
    monkeypatch.setattr(letters, "word_list", lambda language: pytest.fail("loaded"))
    assert Speller("de", can_write).fill("Ein Haus.", "A house.") == []
    assert restore("de", "Muñoz gewann 🏆", "Muñoz won 🏆") == ("Muñoz gewann 🏆", False)


@pytest.mark.parametrize("language", ["de", "fr", "ro", "pl", ""])
def test_any_text_gets_one_filling_for_each_gap(language):
    speller = Speller(language, can_write)
    texts = random_texts([GAP] * 10, count=400)
    for text, source in zip(texts, random.Random(0).sample(texts, len(texts)), strict=True):
        fillings = speller.fill(text, source)
        assert [filling.position for filling in fillings] == [i for i, each in enumerate(text) if each == GAP]
        assert all(filling.text or filling.is_guess for filling in fillings)
        assert not any(GAP in filling.text for filling in fillings if GAP not in source)


@pytest.mark.parametrize("unit", ["⁇", "⁇ ", "a⁇", "s⁇ur "])
def test_the_work_is_linear(unit):
    speller = Speller("fr", can_write)
    assert_linear_steps(lambda text: speller.fill(text, text.replace(GAP, "ñ")), unit)


@pytest.mark.parametrize("language", ["de", "fr"])
def test_masked_references_are_restored(shared_data, t5_small, language):
    held_back = read_pairs(shared_data / "wmt14", language)[FIRST_HELD_BACK:]
    tally = measure(held_back, language, writable_by(t5_small))
    assert tally.right >= 0.92 * tally.gaps > 0
