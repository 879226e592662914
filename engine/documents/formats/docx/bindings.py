"""The stored values behind a Word file's content controls."""

import re
from collections.abc import Iterator
from typing import cast

from engine.documents.formats.docx.runs import Element, value_of

_PREFIX_MAPPING = re.compile(r"""xmlns:(\w+)=['"]([^'"]+)""")
_PLAIN_PATH = re.compile(r"(?:/(?:[A-Za-z]\w*:)?[A-Za-z_][\w.-]*(?:\[\d+\])?){1,20}", re.ASCII)


def bound_texts(root: Element) -> Iterator[tuple[Element, str]]:
    """The binding and the text of each content control that Word fills from a stored value, such as the title."""
    for control in root.iter("{*}sdt"):
        binding = control.find("{*}sdtPr/{*}dataBinding")
        if binding is not None and control.find(".//{*}listItem") is None:  # a list stores a key, not its text
            yield binding, "".join(each.text or "" for each in control.iter("{*}t"))


def bound_values(binding: Element, store: Element) -> list[Element]:
    """The elements that the binding's path names. Only a plain path is followed: others can take any time."""
    path = value_of(binding, "xpath")
    prefixes = dict(_PREFIX_MAPPING.findall(value_of(binding, "prefixMappings")))
    if not _PLAIN_PATH.fullmatch(path) or set(re.findall(r"(\w+):", path)) - set(prefixes):
        return []
    return cast(list[Element], store.xpath(path, namespaces=prefixes))
