"""LibreTranslate, Apertium APy and OPUS-CAT, as their clients' own source uses them."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Collection, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from starlette.responses import JSONResponse, PlainTextResponse, Response

from engine.service.batcher import Batcher
from engine.service.requests import Passage, TranslatedPassage
from engine.system.errors import InputError, SettingError
from engine.text.identifying import language_chances, other_language
from engine.text.languages import language_code, same_language, variety_name

Fields = Mapping[str, Any]  # of the query and the body, by lower-case name
_LIBRETRANSLATE_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
_PIECE = re.compile(r"\w+|\S")


class _Json(JSONResponse):
    media_type = "application/json; charset=utf-8"  # or OPUS-CAT's plug-in for OmegaT reads it as Latin-1


def plain_refusal(status: int, message: str) -> Response:
    return _Json({"error": message}, status)


class Endpoint(NamedTuple):
    answer: Callable[[Batcher, Fields], Awaitable[Response]]
    refusal: Callable[[int, str], Response] = plain_refusal  # the protocol's own form of an error
    needs_key: bool = True


def endpoint_for(path: str, fields: Fields) -> Endpoint | None:
    path = path.lower().strip("/")
    if path == "translate" and "langpair" in fields:
        return Endpoint(_apy_translate, _apy_refusal)
    return _ENDPOINTS.get(path)


def _text(fields: Fields, name: str, default: str | None = None) -> str:
    value = fields.get(name.lower())
    value = default if value is None else value
    if not isinstance(value, str):
        raise InputError(f"Invalid request: missing {name} parameter")
    return value


# LibreTranslate


def _libre_texts(fields: Fields) -> list[str]:
    asked = fields.get("q")
    return [_text({"q": each}, "q") for each in (asked if isinstance(asked, list) else [asked])]


async def _libre_translate(batcher: Batcher, fields: Fields) -> Response:
    texts = _libre_texts(fields)
    source, target = (
        _LIBRETRANSLATE_CODES.get(code, code) for code in (_text(fields, "source"), _text(fields, "target"))
    )
    markup = _text(fields, "format", "") or "text"
    if markup not in ("text", "html"):
        raise InputError("The format must be text or html.")
    reply: dict[str, list[Any]] = {"translatedText": texts}  # each field, for each text
    if is_detected := source == "auto":
        found = _detected(texts, likely={each for each, into in batcher.pairs() if same_language(into, target)})
        source = found["language"]
        reply["detectedLanguage"] = [found] * len(texts)
    if not (is_detected and source == target):  # an extension sends all that is on a page
        results = await batcher.translate([Passage(text, markup == "html") for text in texts], source, target)
        reply["translatedText"] = [each.text for each in results]
    if fields.get("alternatives") not in (None, 0, "0"):
        reply["alternatives"] = [[]] * len(texts)
    return _Json(reply if isinstance(fields["q"], list) else {name: each for name, (each,) in reply.items()})


def _detected(texts: list[str], likely: Collection[str] = ()) -> dict[str, Any]:
    """A few words don't tell their language, so a `likely` one wins unless the text is plainly in another."""
    sample = re.sub(r"<[^<>]*>", " ", "\n".join(texts))
    codes = set(map(language_code, likely))
    chances = language_chances(sample)
    language = next((each for each in chances if each in codes), next(iter(chances)))
    language = other_language(sample, language) or language
    return {"language": language, "confidence": round(100 * chances.get(language, 0), 1)}


async def _libre_detect(_: Batcher, fields: Fields) -> Response:
    return _Json([_detected(_libre_texts(fields))])


async def _libre_languages(batcher: Batcher, _: Fields) -> Response:
    """Targets are listed too, since Weblate takes any two codes of the list for a pair."""
    targets: dict[str, list[str]] = {}
    for source, target in batcher.pairs():
        targets.setdefault(source, []).append(target)
        targets.setdefault(target, [])
    return _Json([{"code": code, "name": variety_name(code), "targets": own} for code, own in targets.items()])


# Apertium APy


async def _apy_translate(batcher: Batcher, fields: Fields) -> Response:
    source, _, target = _text(fields, "langpair").partition("|")
    # APy's own default is HTML, but OmegaT names no format and shows the reply as it is.
    passage = Passage(_text(fields, "q"), _text(fields, "format", "txt").startswith("html"))
    (result,) = await batcher.translate([passage], source, target)
    return _apy_reply({"translatedText": result.text})


async def _apy_pairs(batcher: Batcher, _: Fields) -> Response:
    pairs = ([tag.replace("-", "_") for tag in pair] for pair in batcher.pairs())  # Weblate looks for pt_BR
    return _apy_reply([{"sourceLanguage": source, "targetLanguage": target} for source, target in pairs])


def _apy_reply(data: object) -> Response:
    return _Json({"responseData": data, "responseDetails": None, "responseStatus": 200})


def _apy_refusal(status: int, message: str) -> Response:
    """APy's own fields, and the two that Weblate reads first."""
    own = {"status": "error", "code": status, "message": message, "explanation": message}
    return _Json(own | {"responseStatus": status, "responseDetails": message}, status)


# OPUS-CAT. A model's tag is ignored: the first model of the pair answers.


def _languages(fields: Fields) -> tuple[str, str]:
    return _text(fields, "srcLangCode"), _text(fields, "trgLangCode")


async def _opus_result(batcher: Batcher, fields: Fields, wants_links: bool = False) -> TranslatedPassage:
    passage = Passage(_text(fields, "input", ""), wants_links=wants_links)
    return (await batcher.translate([passage], *_languages(fields)))[0]


async def _opus_json(batcher: Batcher, fields: Fields) -> Response:
    """The plug-ins send no tags. They put them back by this alignment, into the pieces joined again."""
    text, links = await _opus_result(batcher, fields, wants_links=True)
    sources, source_cuts = _pieces(_text(fields, "input", ""), {start for start, _ in links})
    targets, target_cuts = _pieces(text, {start for _, start in links})
    pairs = sorted({(bisect_right(source_cuts, i), bisect_right(target_cuts, j)) for i, j in links})
    pairs = pairs or [(i, i * len(targets) // len(sources)) for i in range(len(sources))]  # they need at least one
    return _Json(
        {
            "translation": text,
            "Translation": text,
            "SegmentedSourceSentence": sources,
            "SegmentedTranslation": targets,
            "SegmentedAlignmentSourceToTarget": _grouped(pairs),
            "SegmentedAlignmentTargetToSource": _grouped([(j, i) for i, j in pairs]),
            "AlignmentString": " ".join(f"{i}-{j}" for i, j in pairs),
            "RawTranslation": " ".join(targets),
            "Segmentation": 1,  # SentencePiece
        }
    )


def _pieces(text: str, word_starts: set[int]) -> tuple[list[str], list[int]]:
    """The text in pieces with ▁ for a space, and where each but the first starts."""
    starts = word_starts | {found.start() for found in _PIECE.finditer(text)}
    cuts = sorted({start - text.endswith(" ", 0, start) for start in starts} - {0})
    return [text[start:end].replace(" ", "▁") for start, end in pairwise([0, *cuts, len(text)])], cuts


def _grouped(pairs: list[tuple[int, int]]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


async def _opus_text(batcher: Batcher, fields: Fields) -> Response:
    return PlainTextResponse((await _opus_result(batcher, fields)).text)


async def _opus_post(batcher: Batcher, fields: Fields) -> Response:
    return _Json({"translation": (await _opus_result(batcher, fields)).text})


async def _opus_preorder(batcher: Batcher, fields: Fields) -> Response:
    """A hint of what will be asked for. Nothing is translated before it is."""
    batcher.choose(*_languages(fields))
    return Response()


async def _opus_pairs(batcher: Batcher, _: Fields) -> Response:
    """The plug-ins cut each at its hyphen, so no variety is named."""
    return _Json(list(dict.fromkeys("-".join(map(language_code, pair)) for pair in batcher.pairs())))


async def _opus_tags(*_: object) -> Response:
    return _Json([])


async def _opus_status(batcher: Batcher, fields: Fields) -> Response:
    """The plug-in for Trados parses it as JSON, and takes any refusal for a broken engine."""
    try:
        batcher.choose(*_languages(fields))
    except SettingError as error:
        return _Json(str(error))
    return _Json("A model for this pair is open in Beamscope.")


async def _opus_login(_: Batcher, fields: Fields) -> Response:
    return PlainTextResponse(_text(fields, "password", "") or "0")


_ENDPOINTS = {
    "translate": Endpoint(_libre_translate),
    "detect": Endpoint(_libre_detect),
    "languages": Endpoint(_libre_languages, needs_key=False),  # as in LibreTranslate: Weblate sends none
    "listpairs": Endpoint(_apy_pairs, _apy_refusal),
    "mtrestservice/translatejson": Endpoint(_opus_json),
    "mtrestservice/translate": Endpoint(_opus_text),
    "mtrestservice/translateparagraphjson": Endpoint(_opus_text),
    "mtrestservice/translatestream": Endpoint(_opus_text),
    "mtrestservice/translatepost": Endpoint(_opus_post),
    "mtrestservice/preorderbatch": Endpoint(_opus_preorder),
    "mtrestservice/listsupportedlanguagepairs": Endpoint(_opus_pairs),
    "mtrestservice/getlanguagepairmodeltags": Endpoint(_opus_tags),
    "mtrestservice/checkmodelstatus": Endpoint(_opus_status),
    "mtrestservice/login": Endpoint(_opus_login),
}
