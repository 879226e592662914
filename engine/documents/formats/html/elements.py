"""What HTML says of its elements and attributes, as far as translating needs it."""

from collections.abc import Iterator, Mapping


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = _names("area base basefont br col embed frame hr img input link meta param source track wbr")
# All others stand within a sentence, as an unknown element does in a browser.
BLOCKS = _names("""
    address article aside base blockquote body button caption center col colgroup dd desc details dialog dir div dl dt
    fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html label legend li
    link main menu meta nav noframes noscript ol optgroup option p pre search section summary table tbody td text
    tfoot th thead title tr ul xmp plaintext
""")
FORMATTING = _names("a abbr b big cite code del dfn em font i ins mark q s small span strike strong sub sup tt u")
# These are one code in the sentence around them, and what they hold is translated apart.
ISLANDS = _names("audio canvas datalist iframe math object rt script select style svg template textarea video")
CODE = _names("code kbd math pre samp tt var")  # stays, unless it says translate="yes"
NEVER_TEXT = _names("iframe noembed plaintext script style xmp")
KEEPS_LINES = _names("pre textarea")
RAW_TEXT = NEVER_TEXT | {"textarea", "title"}
HIDDEN_MARKUP = _names("noframes noscript")  # a tokenizer gives what they hold as one text

_CELLS = _names("td th caption")
_ROW_GROUPS = _names("thead tbody tfoot colgroup")
# The open elements whose end a start tag implies.
ENDED_BY: Mapping[str, frozenset[str]] = {
    "a": _names("a"),
    "body": _names("head"),
    "li": _names("li"),
    "option": _names("option"),
    "optgroup": _names("option optgroup"),
    "tr": _CELLS | {"tr"},
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("rt", "rp"), _names("rt rp")),
    **dict.fromkeys(("td", "th"), _CELLS),
    **dict.fromkeys(_ROW_GROUPS, _CELLS | _ROW_GROUPS | {"tr"}),
}
ENDS_PARAGRAPH = BLOCKS - _names("base button desc label link meta noscript optgroup option text title")
SCOPES = _names("button dl menu object ol ruby select svg table template ul")  # no implied end reaches past these

_TEXT_ATTRIBUTES = _names("""
    alt aria-description aria-label aria-placeholder aria-roledescription aria-valuetext placeholder title
""")
_OWN_TEXT_ATTRIBUTE = {"th": "abbr", "table": "summary", "option": "label", "optgroup": "label", "track": "label"}
_TEXT_METAS = _names("""
    description keywords og:description og:image:alt og:title twitter:description twitter:image:alt twitter:title
""")


def text_attributes(name: str, attributes: Mapping[str, str]) -> Iterator[str]:
    """Those whose values are for people to read."""
    if name in ("link", "style"):  # their title names a set of style sheets
        return
    yield from (each for each in attributes if each in _TEXT_ATTRIBUTES or each == _OWN_TEXT_ATTRIBUTE.get(name))
    kind = attributes.get("type", "").lower()
    # A submit button that has a name sends its value to the server.
    if name == "input" and (kind in ("button", "reset") or (kind == "submit" and "name" not in attributes)):
        yield "value"
    if name == "meta" and attributes.get("name", attributes.get("property", "")).lower() in _TEXT_METAS:
        yield "content"


def translate_mode(attributes: Mapping[str, str]) -> bool | None:
    """None where the element inherits it."""
    if "notranslate" in attributes.get("class", "").split():
        return False
    return {"yes": True, "": True, "no": False}.get(attributes.get("translate", "inherit").lower())
