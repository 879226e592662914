"""A person's translation, or its start, as the model would write it for a prepared source."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from engine.text.rewriting import Edit, Rewrite, masked, moved
from engine.text.spaces import squeeze
from engine.text.tokens import Tokens
from engine.tokenizers.alphabet import Alphabet
from engine.tokenizers.tokenizer import Tokenizer
from engine.translation.preparing.capitals import in_sentence_case
from engine.translation.preparing.prepare import Prepared

_SYMBOL = regex.compile(r"(?=[\p{So}\p{Sk}\p{Regional_Indicator}])\X")


def prepare_target(text: str, source: Prepared, tokenizer: Tokenizer, alphabet: Alphabet) -> Tokens:
    """`alphabet` is the target's."""
    edits = []
    free = text  # masked wherever an edit is planned
    for part, replacement in _swaps(source):
        if (start := free.find(part)) >= 0:
            edits.append(Edit(start, start + len(part), replacement))
            free = masked(free, [edits[-1][:2]])
    if source.lead and free.startswith(source.lead):
        edits.append(Edit(0, len(source.lead), ""))
    if source.trail and masked(free, [(0, len(source.lead))]).endswith(source.trail):
        edits.append(Edit(len(text) - len(source.trail), len(text), ""))
    free = Rewrite(text, (Edit(start, end, " " * (end - start)) for start, end, _ in edits)).text
    # A model that is made to write `<unk>` for a symbol tends to go on writing it.
    edits += (Edit(*found.span(), "") for found in _SYMBOL.finditer(free) if not alphabet.has(found[0]))
    rewrite = Rewrite(text, edits)
    written = rewrite.text
    if source.in_capitals and written.isupper():
        written = in_sentence_case(written, [(0, len(written))], alphabet.is_abbreviation)
    tokens = moved(tokenizer.encode_target(written), text, rewrite.backward)
    return replace(tokens, model_text=None if written == text else squeeze(written))


def _swaps(source: Prepared) -> Iterator[tuple[str, str]]:
    for each in sorted(source.stand_ins, key=lambda each: -len(each.original)):  # one may hold another
        yield each.original, each.padded
    for placement in source.placements:
        yield from ((mark, "") for mark in (placement.before, placement.after) if mark)
    for respelling in source.respellings:
        yield respelling.word, respelling.plain
