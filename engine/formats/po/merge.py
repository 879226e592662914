"""A template with the translations of an earlier catalogue, as `msgmerge --no-fuzzy-matching` makes it."""

from engine.formats.po.entries import PoEntry, read_entries, spelled_field, with_obsolete_revived
from engine.formats.po.header import header_value, with_value
from engine.formats.source_text import LINE_END, Encoded, line_end_of


def merge(template: Encoded, catalogue: Encoded) -> bytes:
    """A translation whose message is gone stays as an obsolete entry, and comes back with its message."""
    old = with_obsolete_revived(catalogue)
    entries = read_entries(old)
    own = read_entries(template)
    earlier = {entry.key: entry for entry in reversed(entries)}
    blocks = []
    for entry in own:
        if not entry.is_header:
            before = earlier.pop(entry.key, None)
            is_worked_on = before and (any(form.text for form in before.forms) or before.comments_of(" "))
            blocks.append(_merged(entry, template, before, old) if before and is_worked_on else _copy(entry, template))
    for entry in entries:
        if entry.key in earlier and not entry.is_header and any(form.text for form in entry.forms):
            comments = [each.text for each in entry.comments_of(" ,!")]
            fields = LINE_END.split(old.text[entry.start : entry.forms[-1].end])
            blocks.append([*comments, *(f"#~ {line}" for line in fields)])
    text = "\n\n".join(map("\n".join, [_header(own, entries), *blocks])) + "\n"
    return LINE_END.sub(line_end_of(old.text), text).encode()


def _copy(entry: PoEntry, file: Encoded) -> list[str]:
    return [file.text[entry.first : entry.forms[-1].end]]


def _merged(entry: PoEntry, template: Encoded, before: PoEntry, old: Encoded) -> list[str]:
    """The program's comments and flags are the template's, and the translator's are the catalogue's."""
    if not any(form.text for form in before.forms) and any(form.text for form in entry.forms):
        return [*(each.text for each in before.comments_of(" ")), *_copy(entry, template)]
    is_changed = [each.text for each in entry.sources] != [each.text for each in before.sources]
    flags = ["fuzzy"] * (before.is_fuzzy or is_changed) + [flag for flag in entry.flags if flag != "fuzzy"]
    lines = [each.text for each in (*before.comments_of(" "), *entry.comments_of(".:"))]
    lines += [", ".join(["#", *flags])] * bool(flags)
    lines += (each.text for each in before.comments_of("|"))
    lines.append(template.text[entry.start : entry.sources[-1].end])
    if entry.is_plural == before.is_plural:
        return [*lines, old.text[before.forms[0].start : before.forms[-1].end]]
    keywords = [f"msgstr[{index}]" for index in range(len(entry.forms))] if entry.is_plural else ["msgstr"]
    return [*lines, *(spelled_field(keyword, before.forms[0].text, "\n") for keyword in keywords)]


def _header(own: list[PoEntry], entries: list[PoEntry]) -> list[str]:
    """The catalogue's, with the template's date. The two may be in different encodings, so it declares UTF-8."""
    new, before = (next((entry for entry in each if entry.is_header), None) for each in (own, entries))
    header = before or new
    text = header.forms[0].text if header else ""
    if new and (date := header_value(new.forms[0].text, "POT-Creation-Date")):
        text = with_value(text, "POT-Creation-Date", date)
    if "utf-8" not in header_value(text, "Content-Type").lower():
        text = with_value(text, "Content-Type", "text/plain; charset=UTF-8")
    comments = [each.text for each in header.comments] if header else []
    return [*comments, 'msgid ""', spelled_field("msgstr", text, "\n")]
