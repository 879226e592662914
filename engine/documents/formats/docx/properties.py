"""The properties of Word's runs and paragraphs, which must stand in the schema's order."""

from engine.documents.formats.docx.runs import Element, name_of, parent_of, qualified, value_of

# Each as far as the last that is ever added. Any other that is added comes first in its parent.
_ORDERS = {
    "rPr": """
        rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid vanish
        webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign rtl cs em lang
    """,
    "pPr": """
        pStyle keepNext keepLines pageBreakBefore framePr widowControl numPr suppressLineNumbers pBdr shd tabs
        suppressAutoHyphens kinsoku wordWrap overflowPunct topLinePunct autoSpaceDE autoSpaceDN bidi
    """,
}
_OFF = ("0", "false", "off")


def property_of(element: Element, *path: str) -> Element:
    """Whatever is missing on the way is made."""
    for name in path:
        child = element.find(qualified(element, name))
        if child is None:
            order = _ORDERS.get(name_of(element), name).split()
            earlier = {qualified(element, each) for each in order[: order.index(name)]}
            child = element.makeelement(qualified(element, name))
            element.insert(max((at for at, each in enumerate(element, 1) if each.tag in earlier), default=0), child)
        element = child
    return element


def is_on(element: Element, *path: str) -> bool:
    return any(value_of(each) not in _OFF for each in _found(element, path))


def switch(setting: Element, on: bool) -> None:
    setting.attrib.clear()
    if not on:
        setting.set(qualified(setting, "val"), "0")


def remove(element: Element, *path: str) -> None:
    for each in _found(element, path):
        parent_of(each).remove(each)


def renumber_changes(root: Element) -> None:
    """A tracked change of formatting is copied with its run, and each copy needs an id of its own."""
    changes = list(root.iter("{*}rPrChange"))
    if not changes:
        return
    ids = (value_of(each, "id") for each in root.iter(qualified(changes[0], "*")))
    highest = max((int(each) for each in ids if each.isdecimal() and len(each) < 10), default=0)
    seen = set()
    for change in changes:
        if value_of(change, "id") in seen:
            highest += 1
            change.set(qualified(change, "id"), str(highest))
        seen.add(value_of(change, "id"))


def _found(element: Element, path: tuple[str, ...]) -> list[Element]:
    return element.findall("/".join(qualified(element, name) for name in path))
