"""A translation's language in a Word file: its label, its direction, and the formatting that its script goes by."""

import regex

from engine.formats.base import RIGHT_TO_LEFT
from engine.formats.docx.runs import (
    Element,
    contents,
    is_drawing,
    is_on,
    name_of,
    new_run,
    property_of,
    qualified,
    remove,
    standing_alone,
    switch,
)
from engine.text.languages import parts_of

# A run has a language for each of three kinds of script.
_EAST_ASIAN = {"Hans", "Hant", "Jpan", "Kore"}
_INDIC = {"Deva", "Beng", "Gujr", "Guru", "Knda", "Mlym", "Orya", "Sinh", "Taml", "Telu"}
_COMPLEX = {*RIGHT_TO_LEFT, *_INDIC, "Thai", "Laoo", "Khmr", "Mymr", "Tibt"}
_COMPLEX_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}  # a complex script ignores the first of each
_LEFT = r"\p{Bidi_Class=L}"
_RIGHT = r"\p{Bidi_Class=R}\p{Bidi_Class=AL}"
# By whether the language runs from the right: words that run the other way, from their first letter to their last.
_CONTRARY = {
    True: regex.compile(rf"([{_LEFT}](?:[^{_RIGHT}]*[{_LEFT}])?)"),
    False: regex.compile(rf"([{_RIGHT}](?:[^{_LEFT}]*[{_RIGHT}])?)"),
}


class Language:
    def __init__(self, tag: str) -> None:
        parts = parts_of(tag)
        script = parts.maximize().script
        self.tag = parts.simplify_script().to_tag()  # Word knows de, but not de-Latn
        self._is_complex = script in _COMPLEX
        self._is_from_right = script in RIGHT_TO_LEFT
        self._attribute = "eastAsia" if script in _EAST_ASIAN else "bidi" if self._is_complex else "val"

    def label_run(self, run: Element) -> None:
        """A run with no label of its own has that of the styles."""
        for properties in run.findall("{*}rPr"):
            if is_drawing(run):
                properties.set("lang", self.tag)
            for label in properties.findall("{*}lang"):
                self._set(label)

    def label_styles(self, styles: Element) -> None:
        property_of(styles, "docDefaults", "rPrDefault", "rPr", "lang")
        for label in styles.findall(".//{*}rPr/{*}lang"):
            self._set(label)

    def lay_out(self, runs: list[Element]) -> None:
        """The new runs of a paragraph have the source's properties, which may be those of another kind of script."""
        for run in (each for each in runs if not is_drawing(each)):
            was_from_right = is_on(run, "rPr", "rtl")
            was_complex = was_from_right or is_on(run, "rPr", "cs")
            if was_complex != self._is_complex:
                self._carry_formatting(run, was_complex)
            paragraph = next(run.iterancestors("{*}p"), None)
            turns = was_from_right or self._is_from_right
            if paragraph is not None and (turns or is_on(paragraph, "pPr", "bidi")):
                switch(property_of(paragraph, "pPr", "bidi"), self._is_from_right)
                for table in paragraph.iterancestors("{*}tbl"):
                    switch(property_of(table, "tblPr", "bidiVisual"), self._is_from_right)
            if turns or any(_CONTRARY[False].search(content.text or "") for content in run):
                self._direct(run)

    def _set(self, label: Element) -> None:
        label.set(qualified(label, self._attribute), self.tag)

    def _carry_formatting(self, run: Element, was_complex: bool) -> None:
        remove(run, "rPr", "cs")
        for twins in _COMPLEX_TWINS.items():
            seen, unseen = reversed(twins) if was_complex else twins
            for found in run.findall(f"{{*}}rPr/{{*}}{seen}"):
                remove(run, "rPr", unseen)
                property_of(run, "rPr", unseen).attrib.update(found.attrib)

    def _direct(self, run: Element) -> None:
        """A run has one direction, so a name in the other script gets a run of its own."""
        for content in contents(run):
            own = standing_alone(content)
            self._turn(own, self._is_from_right)
            if name_of(content) == "t":
                content.text, *parts = _CONTRARY[self._is_from_right].split(content.text or "")
                for index, part in reversed(list(enumerate(parts))):
                    if part:
                        own.addnext(following := new_run(part, own))
                        self._turn(following, self._is_from_right == bool(index % 2))

    def _turn(self, run: Element, from_right: bool) -> None:
        if from_right:
            switch(property_of(run, "rPr", "rtl"), True)
        else:
            remove(run, "rPr", "rtl")
