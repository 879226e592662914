import re

import pytest

from engine import Translator
from engine.translation.postprocess.placing import place


@pytest.fixture(scope="module")
def french(t5_small):
    return Translator(t5_small, "fr")


def placed(translator, source, words):
    prepared = translator.direction.prepare(source)
    return translator.restore(translator.direction.encode_target(words, prepared).ids, prepared).text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("In winter, <1>children</1> stay at home.", "En hiver, les <1>enfants</1> restent à la maison."),
        ("In winter, <1>the children</1> stay at home.", "En hiver, <1>les enfants</1> restent à la maison."),
        ("The <1>school</1> opens at nine.", "L'<1>école</1> ouvre à neuf heures."),
        ("<1>The school</1> opens at nine.", "<1>L'école</1> ouvre à neuf heures."),
        ("<1>Water is cold.</1>", "<1>L'eau est froide.</1>"),
        ("We like <1>water from <2>the river</2></1>.", "Nous aimons l'<1>eau de <2>la rivière</2></1>."),
    ],
)
def test_an_article_is_within_a_pair_only_if_the_source_has_it_there(french, source, expected):
    assert placed(french, source, re.sub(r"</?\d>", "", expected)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "Switch the pump off <1>before</1> you open the cover.",
            "Schalten Sie die Pumpe ab, <1>bevor</1> Sie die Decke öffnen.",
        ),
        ("I know <1>that he is ill</1>.", "Ich weiß, <1>dass er krank ist</1>."),
        ("<1>If it rains</1> we stay at home.", "<1>Wenn es regnet</1>, bleiben wir zu Hause."),
        ("<1>If it rains,</1> we stay at home.", "<1>Wenn es regnet,</1> bleiben wir zu Hause."),
    ],
)
def test_a_comma_is_at_a_pairs_edge_only_if_the_source_has_it_there(french, source, expected):
    assert placed(french.into("de"), source, re.sub(r"</?\d>", "", expected)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The shop is <1>closed today.", "Le magasin est <1>fermé aujourd'hui."),
        ("The shop opens</1> on Monday.", "Le magasin ouvre</1> lundi."),
        ("Tom <1>sees the <2>house and a <3>cat</3>.", "Tom <1>voit la <2>maison et un <3>chat</3>."),
        ("<3>Tom</3> sees</2> the house</1> and a cat.", "<3>Tom</3> voit</2> la maison</1> et un chat."),
    ],
)
def test_a_tag_whose_partner_is_in_another_sentence_is_placed_and_not_read(french, source, expected):
    assert french.direction.prepare(source).tokens.model_text == re.sub(r"</?\d>", "", source)
    assert placed(french, source, re.sub(r"</?\d>", "", expected)) == expected


def test_a_pair_never_starts_before_the_pair_around_it(french):
    text = placed(
        french, "We saw <1>only <2>the school</2></1> and <3>water <4>the ice</4></3>.", "Vu l'école et l'eau."
    )
    assert text.index("<1>") < text.index("<2>")
    assert text.index("<3>") < text.index("<4>")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("We turn H<1>2</1>O into wine.", "Nous changeons H<1>2</1>O en vin."),
        ("It is C<1>14</1>H<2>12</2>O<3>3</3>.", "C'est C<1>14</1>H<2>12</2>O<3>3</3>."),
        ("From 10<1>3</1> to 10<2>4</2> people came.", "De 10<1>3</1> à 10<2>4</2> personnes sont venues."),
        ("Take <1>x</1><2>2</2> here.", "Prenez <1>x</1><2>2</2> ici."),
        ("The mass is 10<1>2</1>kg.", "La masse est de 10<1>2</1> kg."),
        ("See <1>the CO<2>2</2> report</1> now.", "Voir <1>le rapport sur le CO<2>2</2></1> maintenant."),
        ("Two house<1>s</1> are red.", "Deux <1>maisons</1> sont rouges."),
    ],
)
def test_a_pair_within_a_word_stays_on_its_part(french, source, expected):
    assert placed(french, source, re.sub(r"</?\d>", "", expected)) == expected


@pytest.mark.parametrize("mark", ["<1>2</1>", "<1>1,2</1>", "<1><2>[4]</2></1>", "<1></1>"])
def test_a_citation_or_an_empty_pair_follows_its_word(french, mark):
    assert placed(french, f"The red house{mark} is old.", "La maison rouge est vieille.") == (
        f"La maison{mark} rouge est vieille."
    )


@pytest.mark.parametrize(
    ("source", "written", "expected", "is_faulty"),
    [
        ("%s likes %s.", "X1 aime X2.", "%s aime %s.", False),
        ("%s likes %s.", "X2 plaît à X1.", "%s plaît à %s.", True),
        ("{a} likes {b}.", "X2 plaît à X1 X3.", "{b} plaît à {a}.", False),
    ],
)
def test_values_keep_their_places_and_no_code_reaches_the_reader(french, source, written, expected, is_faulty):
    direction = french.direction
    draft, losses = direction.restore(direction.tokenizer.encode_target(written).ids, direction.prepare(source), None)
    assert (draft.text, bool(losses), bool(draft.notes)) == (expected, is_faulty, is_faulty)


@pytest.mark.parametrize("source", ["{name} sleeps today.", "Today {name} sleeps."])
def test_the_check_of_a_lost_placeholder_points_at_it(french, source):
    prepared = french.direction.prepare(source)
    draft, _ = french.direction.restore(french.direction.encode_target("Il dort.", prepared).ids, prepared)
    place(draft, prepared, None)
    (note,) = draft.notes
    assert draft.text[slice(*note.target_span)] == "{name}"
