"""Sentence boundary detection: whether a full stop, or a space in Thai, ends a sentence, by the words beside it."""

from collections.abc import Iterator
from functools import cache
from heapq import merge

import regex
import sentencex

from engine.text.function_words import LINKING_WORDS, OPENING_WORDS, follows_ordinals
from engine.text.quotations import OPENING_MARKS
from engine.text.scripts import CHINESE_JAPANESE

# They stand for each character of a protected span: a tag that opens, one that closes, and anything else.
OPENING_TAG = "\ufdd0"
CLOSING_TAG = "\ufdd1"
PROTECTED = "\ufffc"

_STOPS = r"\p{Sentence_Terminal}…།"
_OWN_STOPS = {"el": ";\u037e", "hy": ":"}
_WIDE_STOPS = "。！？｡"
_CITATION = r"\[\d[\d,–\- ]{0,20}\]"
_AFTER_STOPS = rf"""
    (?P<closers>(?:
        [)\]}}）】」』》”’{CLOSING_TAG}] | ["'“‘»«›‹*_]{{1,3}}+(?![\w{PROTECTED}]) | (?<=[{_WIDE_STOPS}])"
      | \s[»›”](?!\w) | \s"(?=\s*+$)
    )*+)
    (?:{_CITATION}|[¹²³⁰⁴-⁹]|\s{_CITATION}(?=\s\p{{Lu}}|\s*+$)|\s?\p{{Emoji_Presentation}}++(?=\s|$))*+
"""
_WORD_AFTER = regex.compile(
    rf"(?P<gap>\s*+)(?P<openers>(?:[{regex.escape(OPENING_MARKS)}¿¡*_{OPENING_TAG}]\s?|[-–—]\s){{0,40}}+)"
    r"(?P<word>\w{0,30})(?P<rest>\S{0,10})"
)
_SOLID_SCRIPT = regex.compile(f"[{CHINESE_JAPANESE}]")
_THAI_ABBREVIATION = regex.compile(r"(?:^|\.)\p{Thai}{1,4}$")
_NAMES_THE_SPEAKER = regex.compile(r"と|って|[^。！？，,“「]{0,12}(?:[说說道问問喊叫答]|表示)[着著]?[。，]")
# A bracket that no sentence could start with, since it is followed by a small letter or by a stop.
_ASIDE_WITHIN = regex.compile(r"\([^().!?]{1,40}(?:\. ?\d[^().!?]{0,12})?\)(?:[.,;]| \p{Ll})")
_CASELESS_INITIAL = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_DAY_AND_MONTH = regex.compile(r"(?:[0-2]?\d|3[01])\.(?:0?\d|1[0-2])")

_THAI_SPACE = regex.compile(r"(?<=[\p{Thai}--\d])\s+(?=(?P<next>[\p{Thai}--\d]{1,60}))", regex.V1)
_THAI_GOES_ON = regex.compile(
    "ๆ|ฯ|และ|หรือ|แต่(?!ละ)|แล้ว|ที่|ซึ่ง|เพราะ|เพื่อ(?!น)|โดย|จึง|ก็|ของ|จาก(?!นั้น)|กับ|เช่น|ได้|คือ|ว่า|จะ|เป็น|ให้|รวม|พร้อม|จน|ถึง|ตาม"
    "|เนื่อง|กล่าว|ด้วย|อยู่|กำลัง|ยัง|ทำให้|ไป|มา|แม้|หลัง|ก่อน|(?:ใน)?ขณะที่|ใน(?!ปี|วัน|ตอน|ช่วง)|ผู้ซึ่ง|ตั้งแต่|ระหว่าง|สำหรับ|เมื่อ(?!วาน|คืน|เช้า)|ต่อ"
    "|เกี่ยว|กว่า|กลับ|ย่อม|ถูก|แค่"
)
_THAI_LEADS_ON = regex.compile("(?r)(?:ว่า|คือ|เช่น|ได้แก่|และ|หรือ|แต่|ของ|กับ|โดย|ชื่อ|ก็ตาม|นอกจากนี้|ดังนั้น|ทั้งนี้|ซึ่ง|ที่|ถึง)$")
_THAI_SUBORDINATE = regex.compile("ถ้า|หาก|เมื่อ(?!วาน|คืน|เช้า)|แม้|ถึงแม้|เนื่องจาก|หลังจาก|ก่อน|ใน|ขณะ|สำหรับ|ตาม|จาก")
_THAI_OPENS = regex.compile("ฉัน|ดิฉัน|ผม|เขา|เธอ|เรา|พวก|มัน|คุณ|นี่|นั่น|วันนี้|พรุ่งนี้|เมื่อวาน|ตอน|กรุณา|โปรด|อย่างไรก็|นอกจากนี้")
_THAI_CLOSES = regex.compile("(?r)(?:ครับ|ค่ะ|คะ|(?<!ช|ฐา)นะ|ไหม|หรือเปล่า)$")
_SHORTEST_THAI = 8  # characters of a sentence
_LONG_THAI = 14  # of a clause that is likely one
_LONGEST_THAI = 400
_DOTTED_LETTERS = regex.compile(r"(?:\p{L}{1,2}\.-?)+\p{L}")
_ELISION = regex.compile(r"^[dlDL]['’]")
_VOWEL = regex.compile(r"(?i)[aeiouy]|[^a-z]")

# These lead up to something, so no sentence ends with them.
_LEADING_ABBREVIATIONS = frozenset(
    """
    Mr Mrs Ms Messrs Dr Prof Rev Hon Gov Sen Rep Gen Lt Col Sgt Capt Mt MM Mme Mlle Hr Fr Sra Eq Eqs Fig Figs Ref Refs
    e.g i.e E.g I.e cf Cf vs v viz approx incl excl bzw ca vgl Vgl z.B d.h sog ggf inkl zzgl evtl
    """.split()  # noqa: SIM905
)
_BEFORE_A_NUMBER = frozenset("max min para paras sec sect ch chap vol pp tel ext ref".split())  # noqa: SIM905
# sentencex ignores case, and so takes these for "Me." (Maine), "No." and the like.
_ALSO_WORDS = frozenset("me ill no miss mass wash ore man sat sun wed art fig mich".split())  # noqa: SIM905
_ORDINAL_LANGUAGES = frozenset("bs cs da de et fi hr hu is lv nb nn no pl sk sl sr tr".split())  # noqa: SIM905
_BEFORE_GERMAN_ORDINALS = regex.compile(
    r"(?i)\W*(?:am|im|vom|zum|zur|beim|ins|de[mnrs]|die|das|(?:sein|ihr|mein|unser|ein|jed)(?:e[mnrs]?)?)"
)


def sentence_ends(prose: str, language: str) -> Iterator[int]:
    """The position after each sentence that has another after it, past its closing marks and citations."""
    stopped = _stopped_ends(prose, language)
    return stopped if prose.isascii() else merge(stopped, _thai_ends(prose))


def _stopped_ends(prose: str, language: str) -> Iterator[int]:
    start = 0
    for ending in _endings(_OWN_STOPS.get(language, "")).finditer(prose):
        after = _WORD_AFTER.match(prose, ending.end())
        assert after
        if after.end("gap") < len(prose) and _ends_sentence(ending, after, start, language):
            yield ending.end()
            start = after.end("gap")


@cache
def _endings(own_stops: str) -> regex.Pattern[str]:
    stops = rf"(?P<stops>[{_STOPS}{own_stops}](?:[{_STOPS}]|\ \.(?!\w))*+)"
    return regex.compile(stops + _AFTER_STOPS, regex.VERBOSE)


def _ends_sentence(ending: regex.Match[str], after: regex.Match[str], start: int, language: str) -> bool:
    stops = ending["stops"]
    word = after["word"]
    if not word and not after["openers"] and after["rest"].startswith(tuple(",;:，、；：")):
        return False
    before = ending.string[max(start, ending.start() - 80) : ending.start()]
    if not before.strip(OPENING_MARKS + " "):
        return False
    if language == "hy" and stops == ".":
        return False  # the Armenian semicolon
    if stops[-1] not in ".!?…;:．":
        return not (ending["closers"] and _NAMES_THE_SPEAKER.match(ending.string, after.end("gap")))
    if _ASIDE_WITHIN.match(ending.string, after.end("gap")) or _is_a_pause(ending, before, word):
        return False
    if not after["gap"]:
        return _ends_without_space(before, stops, after)
    is_small = word[:1].islower() and word[1:2] == word[1:2].lower()  # "iPhone" can open a sentence
    opening = ending.string[start : start + 8].lstrip(OPENING_MARKS + " ")
    writes_capitals = not opening[:1].islower()
    if is_small and (ending["closers"].strip(CLOSING_TAG) or stops.endswith(("..", "…", ". ."))):
        return False
    if stops != ".":
        is_name = before.endswith(("Yahoo", "Jeopardy", "Wham")) and (is_small or word.lower() not in OPENING_WORDS)
        return not is_name and not (is_small and writes_capitals and word not in OPENING_WORDS)
    if ending["closers"] or before[-1].isspace():
        return True
    return _is_full_stop(before, after, language, writes_capitals)


def _is_a_pause(ending: regex.Match[str], before: str, word: str) -> bool:
    """Three dots that stand for words left out, or after which the sentence must go on."""
    if ending["stops"].replace(" ", "") not in ("...", "…"):
        return False
    last = before.rstrip().rpartition(" ")[2]
    return before.endswith(("[", "(")) or last.lower() in LINKING_WORDS or (word == "I" and before.endswith(" "))


def _thai_ends(prose: str) -> Iterator[int]:
    """Thai has no full stop, and a space also parts clauses and sets off names. The words beside it tell which."""
    start = 0
    for space in _THAI_SPACE.finditer(prose):
        before = prose[max(start, space.start() - _LONGEST_THAI) : space.start()].strip()
        clause = before.rpartition(" ")[2]
        goes_on = _THAI_GOES_ON.match(prose, space.end()) or _THAI_LEADS_ON.search(clause)
        is_first_clause = len(before) < _LONGEST_THAI // 4 and _THAI_SUBORDINATE.match(before) and clause == before
        is_marked = _THAI_OPENS.match(prose, space.end()) and len(before) >= _SHORTEST_THAI
        is_long = len(clause) >= _LONG_THAI and len(space["next"]) >= _SHORTEST_THAI
        if _THAI_CLOSES.search(clause) or (not (goes_on or is_first_clause) and (is_marked or is_long)):
            yield space.start()
            start = space.end()


def _ends_without_space(before: str, stops: str, after: regex.Match[str]) -> bool:
    word = after["word"]
    if _SOLID_SCRIPT.match(word) or (_SOLID_SCRIPT.match(before[-1]) and stops != "."):
        return stops[-1] in "!?" or (stops in ".．" and bool(_SOLID_SCRIPT.match(before[-1])))
    last = before.rpartition(" ")[2]
    if not last.isalpha() or last in _LEADING_ABBREVIATIONS or not word.istitle() or after["rest"][:1] in tuple(".(/"):
        return False
    # A forgotten space, unless it is a name such as System.Console.
    return len(last) > 1 and (word.lower() in OPENING_WORDS or (last.islower() and len(last) > 3) or stops in "!?")


def _is_full_stop(before: str, after: regex.Match[str], language: str, writes_capitals: bool) -> bool:
    """Whether one dot between a word and a space is no abbreviation's, initial's or ordinal number's."""
    earlier, last = ["", *before.split()][-2:]
    last = _ELISION.sub("", last.lstrip(OPENING_MARKS + OPENING_TAG))
    word = after["word"]
    if last in _LEADING_ABBREVIATIONS or earlier + last in _LEADING_ABBREVIATIONS or _THAI_ABBREVIATION.search(last):
        return False
    if word[:1].isdigit() and last.lower() in _BEFORE_A_NUMBER:
        return False
    is_initial = len(word) == 1 and after["rest"].startswith(".")
    if word[:1].isupper() and word.lower() in OPENING_WORDS and not is_initial:
        return bool(earlier) or (len(last) > 1 and not last.isdigit())
    if last.isdigit() and len(last) < 4 and (not earlier or _is_ordinal(earlier, word, language)):
        return False
    if _CASELESS_INITIAL.fullmatch(last) or (language in _ORDINAL_LANGUAGES and _DAY_AND_MONTH.fullmatch(last)):
        return False
    if word.istitle() and last in ("a.m", "p.m"):
        return not word.endswith("day") and word not in ("Eastern", "Central", "Pacific")
    if word[:1].isupper() and last in _ALSO_WORDS:
        return True
    if last == "al" or (word.islower() and _looks_shortened(last, word, writes_capitals)):
        return False
    is_initials = (len(last) == 1 and last.isupper()) or _DOTTED_LETTERS.fullmatch(last)
    if is_initials and (language not in ("en", "") or word.islower()):
        return False  # sentencex can tell "J. Smith" from "plan B. Nothing" only in English
    # In German, sentencex takes any word before a number for an abbreviation.
    is_telling = word and not (word[0].isdigit() and (len(last) > 4 or last in OPENING_WORDS))
    return _sentencex_cuts(language, f"{earlier} {last}.", word + after["rest"] if is_telling else "Aa")


def _is_ordinal(earlier: str, word: str, language: str) -> bool:
    """Judged by the words before and after the number."""
    if language not in _ORDINAL_LANGUAGES:
        return False
    return word[:1].islower() or follows_ordinals(word) or bool(_BEFORE_GERMAN_ORDINALS.fullmatch(earlier))


def _looks_shortened(last: str, word: str, writes_capitals: bool) -> bool:
    """Whether the word before a dot and a small letter is an abbreviation that no list has, such as "mgr"."""
    if not last.isalpha() or last.isupper():
        return False
    if not _VOWEL.search(last):
        return True
    return writes_capitals and word not in OPENING_WORDS and len(last) <= 5 and last[-1] not in "aeiouy"


def _sentencex_cuts(language: str, before: str, after: str) -> bool:
    """sentencex knows the abbreviations and months of many languages. Its time grows with the square of a text."""
    before = "x " + before.replace(PROTECTED, "0")
    sentences = sentencex.segment(language or "en", f"{before} {after.replace(PROTECTED, 'X')}")
    return any(len(before) <= len("".join(sentences[:count])) <= len(before) + 1 for count in range(1, len(sentences)))
