"""LibreTranslate, Apertium APy and OPUS-CAT, as their clients' own source uses them."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from starlette.responses import JSONResponse, PlainTextResponse, Response

from engine.service.batcher import Batcher
from engine.service.requests import Passage, TranslatedPassage
from engine.system.errors import InputError
from engine.text.identifying import language_chances, other_language
from engine.text.languages import english_name, language_code

Fields = Mapping[str, Any]  # of the query and the body, by lower-case name
_LIBRETRANSLATE_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
_PIECE = re.compile(r"\w+|\S")


class Endpoint(NamedTuple):
    answer: Callable[[Batcher, Fields], Awaitable[Response]]
    refusal: Callable[[int, str], Response]  # the protocol's own form of an error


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


async def _libre_translate(batcher: Batcher, fields: Fields) -> Response:
    is_list = isinstance(fields.get("q"), list)
    texts = [_text({"q": each}, "q") for each in fields["q"]] if is_list else [_text(fields, "q")]
    source, target = (
        _LIBRETRANSLATE_CODES.get(code, code) for code in (_text(fields, "source"), _text(fields, "target"))
    )
    markup = _text(fields, "format", "") or "text"
    if markup not in ("text", "html"):
        raise InputError("The format must be text or html.")
    reply: dict[str, object] = {}
    if source == "auto":
        found = _detected(batcher, texts, target)
        source = found["language"]
        reply["detectedLanguage"] = [found] * len(texts) if is_list else found
    results = await batcher.translate([Passage(text, markup == "html") for text in texts], source, target)
    return JSONResponse({"translatedText": [each.text for each in results] if is_list else results[0].text} | reply)


def _detected(batcher: Batcher, texts: list[str], target: str) -> dict[str, Any]:
    """A few words don't tell their language, so one that is served wins unless the text is plainly in another."""
    sample = re.sub(r"<[^<>]*>", " ", "\n".join(texts))
    served = {language_code(source) for source, into in batcher.pairs() if language_code(into) == language_code(target)}
    chances = language_chances(sample)
    language = next((each for each in chances if each in served), next(iter(chances)))
    language = other_language(sample, language) or language
    return {"language": language, "confidence": round(100 * chances.get(language, 0), 1)}


async def _libre_detect(_: Batcher, fields: Fields) -> Response:
    best = next(iter(language_chances(_text(fields, "q")).items()))
    return JSONResponse([{"language": best[0], "confidence": round(100 * best[1], 1)}])


async def _libre_languages(batcher: Batcher, _: Fields) -> Response:
    """Targets are listed too, since Weblate takes any two codes of the list for a pair."""
    targets: dict[str, list[str]] = {}
    for source, target in batcher.pairs():
        targets.setdefault(source, []).append(target)
        targets.setdefault(target, [])
    return JSONResponse([{"code": code, "name": english_name(code), "targets": own} for code, own in targets.items()])


def plain_refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


# Apertium APy


async def _apy_translate(batcher: Batcher, fields: Fields) -> Response:
    source, _, target = _text(fields, "langpair").partition("|")
    # APy's own default is HTML, but OmegaT names no format and shows the reply as it is.
    passage = Passage(_text(fields, "q"), _text(fields, "format", "txt").startswith("html"))
    (result,) = await batcher.translate([passage], source, target)
    return _apy_reply({"translatedText": result.text})


async def _apy_pairs(batcher: Batcher, _: Fields) -> Response:
    return _apy_reply([{"sourceLanguage": source, "targetLanguage": target} for source, target in batcher.pairs()])


def _apy_reply(data: object) -> Response:
    return JSONResponse({"responseData": data, "responseDetails": None, "responseStatus": 200})


def _apy_refusal(status: int, message: str) -> Response:
    """APy's own fields, and the two that OmegaT reads."""
    own = {"status": "error", "code": status, "message": message, "explanation": message}
    return JSONResponse(own | {"responseStatus": status, "responseDetails": message}, status)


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
    return JSONResponse(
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
    cuts = sorted({start - text[:start].endswith(" ") for start in starts} - {0})
    return [text[start:end].replace(" ", "▁") for start, end in pairwise([0, *cuts, len(text)])], cuts


def _grouped(pairs: list[tuple[int, int]]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


async def _opus_text(batcher: Batcher, fields: Fields) -> Response:
    return PlainTextResponse((await _opus_result(batcher, fields)).text)


async def _opus_post(batcher: Batcher, fields: Fields) -> Response:
    return JSONResponse({"translation": (await _opus_result(batcher, fields)).text})


async def _opus_preorder(batcher: Batcher, fields: Fields) -> Response:
    """A hint of what will be asked for. Nothing is translated before it is."""
    batcher.choose(*_languages(fields))
    return Response()


async def _opus_pairs(batcher: Batcher, _: Fields) -> Response:
    """The plug-ins cut each at its hyphen, so no variety is named."""
    return JSONResponse(list(dict.fromkeys("-".join(map(language_code, pair)) for pair in batcher.pairs())))


async def _opus_tags(*_: object) -> Response:
    return JSONResponse([])


async def _opus_status(batcher: Batcher, fields: Fields) -> Response:
    batcher.choose(*_languages(fields))
    return PlainTextResponse("A model for this pair is open in Beamscope.")


async def _opus_login(_: Batcher, fields: Fields) -> Response:
    return PlainTextResponse(_text(fields, "password", "") or "0")


_ENDPOINTS = {
    "listpairs": Endpoint(_apy_pairs, _apy_refusal),
    **{
        path: Endpoint(answer, plain_refusal)
        for path, answer in {
            "translate": _libre_translate,
            "detect": _libre_detect,
            "languages": _libre_languages,
            "mtrestservice/translatejson": _opus_json,
            "mtrestservice/translate": _opus_text,
            "mtrestservice/translateparagraphjson": _opus_text,
            "mtrestservice/translatestream": _opus_text,
            "mtrestservice/translatepost": _opus_post,
            "mtrestservice/preorderbatch": _opus_preorder,
            "mtrestservice/listsupportedlanguagepairs": _opus_pairs,
            "mtrestservice/getlanguagepairmodeltags": _opus_tags,
            "mtrestservice/checkmodelstatus": _opus_status,
            "mtrestservice/login": _opus_login,
        }.items()
    },
}
