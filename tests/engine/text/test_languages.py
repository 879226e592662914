import pytest

from engine.text.languages import language_code, language_tag, pick_language, variety_name


@pytest.mark.parametrize("name", ["de", "DE", "de-DE", "de_DE", "de-AT", "deu", "ger", "German", "german", "Deutsch"])
def test_a_language_is_found_however_it_is_spelled(name):
    assert pick_language(name, ["fr", "de", "ro"]) == "de"
    assert pick_language(name, ["fra", "deu"]) == "deu"


def test_the_closest_kind_of_a_language_is_picked():
    assert pick_language("zh-TW", ["cmn_Hans", "cmn_Hant"]) == "cmn_Hant"
    assert pick_language("Chinese", ["cmn_Hant", "cmn_Hans"]) == "cmn_Hans"


@pytest.mark.parametrize("name", ["fr", "Dutch", "nonsense", "x y", "<b>"])
def test_another_language_is_not_picked(name):
    assert pick_language(name, ["de", ""]) is None


def test_what_is_no_language_has_no_code():
    assert [language_code(name) for name in ("", "en+fr", "ROMANCE", "Thai")] == ["", "", "", "th"]


@pytest.mark.parametrize(
    ("wanted", "offered", "picked"),
    [
        ("pt-BR", "pob por", "pob"),
        ("pt_br", "por pob", "pob"),
        ("pt", "pob por", "por"),
        ("pt-PT", "pob por", "por"),
        ("pt-BR", "pt pt_BR pt_PT", "pt_BR"),
        ("es-AR", "es_MX es", "es"),
        ("zh", "cmn cmn_Hans cmn_Hant yue", "cmn_Hans"),
        ("zh-CN", "cmn cmn_Hans cmn_Hant", "cmn_Hans"),
        ("zh-HK", "cmn cmn_Hans cmn_Hant", "cmn_Hant"),
        ("sr", "srp srp_Cyrl srp_Latn", "srp_Cyrl"),
        ("sr-Latn-RS", "srp srp_Cyrl srp_Latn", "srp_Latn"),
        ("ja", "jpn_Hani jpn jpn_Latn", "jpn"),
        ("be", "bel_Latn bel", "bel"),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("nb", "nor nob", "nob"),
        ("ps", "pbt_Arab pes_Arab", "pbt_Arab"),
        ("Quechua", "quy_Latn", "quy_Latn"),
        ("ff", "fuv_Latn", "fuv_Latn"),
    ],
)
def test_a_models_own_name_for_a_variety_is_found(wanted, offered, picked):
    assert pick_language(wanted, offered.split()) == picked


@pytest.mark.parametrize(
    "pair",
    [
        "pob:pt-BR",
        "por:pt",
        "kor_Hang:ko",
        "fra_Latn:fr",
        "jpn_Jpan:ja",
        "arb_Arab:ar",
        "pbt_Arab:ps",
        "quy_Latn:qu",
        "zho_Hant:zh-Hant",
        "cmn_Hans:zh-Hans",
        "srp_Cyrl:sr-Cyrl",
        "bel_Latn:be-Latn",
        "ace_Arab:ace-Arab",
        "pt_br:pt-BR",
        "ko-KR:ko-KR",
    ],
)
def test_a_document_gets_the_usual_tag(pair):
    own, tag = pair.split(":")
    assert language_tag(own) == tag


def test_a_variety_has_a_name():
    assert [variety_name(each) for each in ("deu_Latn", "pob", "zh-TW", "zho_Hant", "sr-Latn", "es-419")] == [
        "German",
        "Portuguese (Brazil)",
        "Chinese (Traditional, Taiwan)",
        "Chinese (Traditional)",
        "Serbian (Latin)",
        "Spanish (Latin America)",
    ]
