"""German nouns, adjectives and verbs. Words are folded keys: lower case, with "ss" for "ß"."""

import re
from collections.abc import Iterator

CLAUSE_ENDS = frozenset(".,;:!?") | {"und", "oder"}
_NOUN_ENDINGS = "e", "en", "n", "s", "es", "er", "ern", "ns"
_ADJECTIVE_ENDINGS = "", "e", "em", "en", "er", "es"
_FOREIGN_PLURALS = {"um": "en a", "us": "en i", "a": "en", "o": "en", "in": "innen", "is": "isse issen isses en"}
_VERB_ENDINGS = "", "e", "st", "est", "t", "et", "te", "ete", "ten", "eten"
_LAST_BACK_VOWEL = re.compile("(au|(?<![aeä])[aou])(?=[^aeiouäöü]+(?:e[lrn])?$|$)")
_UMLAUTS = {"a": "ä", "o": "ö", "u": "ü", "au": "äu"}
_PARTICLE = re.compile(
    "zurück|zusammen|weiter|heraus|herunter|hinzu|statt|teil|fest|fort|frei|hoch|nach|durch|dar|auf|aus|bei|ein|mit|vor"
    "|weg|her|hin|los|ab|an|um|zu"
)
# The infinitive; the changed stems of the present and the past; the participle without "ge".
_STRONG_VERBS = """
    beginnen:begann:begonnen biegen:bog:bogen bieten:bot:boten binden:band:bunden bitten:bat:beten bleiben:blieb:blieben
    blasen:bläs,blies:blasen brechen:brich,brach:brochen brennen:brann:brannt bringen:brach:bracht denken:dach:dacht
    dürfen:darf,durf:durft empfehlen:empfiehl,empfahl:empfohlen essen:iss,ass:gessen fahren:fähr,fuhr:fahren
    fallen:fäll,fiel:fallen fangen:fäng,fing:fangen finden:fand:funden fliegen:flog:flogen fliehen:floh:flohen
    fliessen:floss:flossen geben:gib,gab:geben gehen:ging:gangen gelten:gilt,galt:golten geniessen:genoss:genossen
    gewinnen:gewann:gewonnen giessen:goss:gossen gleichen:glich:glichen greifen:griff:griffen haben:ha,hat:habt
    halten:hält,hielt:halten heben:hob:hoben heissen:hiess:heissen helfen:hilf,half:holfen kennen:kann:kannt
    kommen:kam:kommen können:kann,konn:konnt laden:läd,lud:laden lassen:läss,liess:lassen laufen:läuf,lief:laufen
    leiden:litt:litten lesen:lies,las:lesen liegen:lag:legen meiden:mied:mieden messen:miss,mass:messen
    müssen:muss:musst nehmen:nimm,nahm:nommen nennen:nann:nannt raten:rät,riet:raten reissen:riss:rissen
    rufen:rief:rufen scheiden:schied:schieden scheinen:schien:schienen schieben:schob:schoben schiessen:schoss:schossen
    schlafen:schläf,schlief:schlafen schlagen:schläg,schlug:schlagen schliessen:schloss:schlossen
    schneiden:schnitt:schnitten schreiben:schrieb:schrieben schwimmen:schwamm:schwommen sehen:sieh,sah:sehen
    senden:sand:sandt singen:sang:sungen sinken:sank:sunken sitzen:sass:sessen sprechen:sprich,sprach:sprochen
    springen:sprang:sprungen stehen:stand:standen steigen:stieg:stiegen sterben:stirb,starb:storben
    stossen:stöss,stiess:stossen tragen:träg,trug:tragen treffen:triff,traf:troffen treiben:trieb:trieben
    treten:tritt,trat:treten trinken:trank:trunken vergessen:vergiss,vergass:vergessen verlieren:verlor:verloren
    wachsen:wächs,wuchs:wachsen waschen:wäsch,wusch:waschen weisen:wies:wiesen wenden:wand:wandt
    werden:wird,wir,wurd,würd:worden werfen:wirf,warf:worfen wissen:weiss,wuss:wusst ziehen:zog:zogen
    zwingen:zwang:zwungen
"""
_STRONG = {verb: (stems.split(","), done) for verb, stems, done in (each.split(":") for each in _STRONG_VERBS.split())}


def german_forms(key: str, is_noun: bool) -> Iterator[str]:
    yield from _adjective(key, is_noun)
    if is_noun:
        yield from _noun(key)
    elif is_verb(key):
        particle, verb = split_verb(key)
        yield from (particle + form for form in _verb(verb))
        if particle:
            yield with_zu(key)


def is_verb(key: str) -> bool:
    return key.endswith(("en", "eln", "ern")) and len(key) > 4


def is_particle(word: str) -> bool:
    return bool(_PARTICLE.fullmatch(word))


def declensions(adjective: str) -> list[str]:
    """The forms of an adjective that has an ending, as in "rote Karte". Nothing for any other word."""
    found = re.fullmatch("(.{3,})e[rs]?", adjective)
    return [found[1] + ending for ending in ("en", "e", "er", "es")] if found else []


def split_verb(key: str) -> tuple[str, str]:
    """Its particle, which may stand apart at the clause's end, and the rest. Most verbs have none."""
    found = _PARTICLE.match(key)
    return (found[0], key[found.end() :]) if found and is_verb(key[found.end() :]) else ("", key)


def with_zu(key: str) -> str:
    """A verb's infinitive with "zu", which follows its particle: "festzuziehen"."""
    particle, verb = split_verb(key)
    return f"{particle}zu{verb}" if particle else f"zu {verb}"


def has_zu_inside(word: str) -> bool:
    particle, rest = split_verb(word)
    return bool(particle) and rest.startswith("zu") and is_verb(rest.removeprefix("zu"))


def _noun(key: str) -> Iterator[str]:
    yield from (key + ending for ending in _NOUN_ENDINGS if ending[0] != "e" or key[-1] != "e")
    mutated = _with_umlaut(key)
    endings = ("", "n") if key.endswith(("el", "er", "en")) else ("e", "en", "er", "ern")
    yield from (mutated + ending for ending in endings)
    for end, plurals in _FOREIGN_PLURALS.items():
        if key.endswith(end) and len(key) > 4:
            yield from (key.removesuffix(end) + plural for plural in plurals.split())


def _adjective(key: str, is_noun: bool) -> Iterator[str]:
    """A term may have one with an ending already, as "rote Karte" and "Reisender" do."""
    if declined := re.fullmatch("(.{3,}(?:end|t|ig|ch))e[mnrs]?" if is_noun else "(.{3,})e[mrs]?", key):
        yield from (declined[1] + ending for ending in _ADJECTIVE_ENDINGS[1:])
    if not is_noun:
        stems = {key, re.sub("e([lr])$", r"\1", key)}
        if not is_verb(key):
            stems |= {stem + degree for stem in (*stems, _with_umlaut(key)) for degree in ("er", "st", "est")}
        yield from (stem + ending for stem in stems for ending in _ADJECTIVE_ENDINGS)


def _verb(key: str) -> Iterator[str]:
    stem = key[:-2] if key.endswith("en") else key[:-1]
    yield key
    yield from (stem + ending for ending in _VERB_ENDINGS)
    participles = [stem + "t", stem + "et"]
    for base, (stems, done) in _STRONG.items():
        if key.endswith(base):
            front = key.removesuffix(base)
            yield from (front + other + ending for other in stems for ending in (*_VERB_ENDINGS, "en"))
            participles.append(front + done)
    for participle in (key + "d", *participles, *("ge" + each for each in participles)):
        yield from (participle + ending for ending in _ADJECTIVE_ENDINGS)


def _with_umlaut(key: str) -> str:
    return _LAST_BACK_VOWEL.sub(lambda vowel: _UMLAUTS[vowel[0]], key)
