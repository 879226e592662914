"""SubRip and WebVTT. A sentence is one unit, over however many lines and cues it runs.

Subtitle libraries drop styles and comments or respell timings when they save, so only the cues' words are replaced.
"""

import html
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

import regex

from engine.formats.base import Fault, Format, Leftover, Target, Unit
from engine.formats.codes import Codes, has_words
from engine.formats.source_text import Encoded, by_line, edited, line_spans
from engine.formats.subtitles.cues import (
    TIME_TAG,
    Letter,
    Line,
    Tags,
    letters_of,
    lines_of_cue,
    shared_out,
    text_and_tags,
)
from engine.system.errors import InputError
from engine.text.languages import label_fits
from engine.text.layout import joint
from engine.text.sentence_ends import sentence_ends
from engine.text.sentences import split_sentences
from engine.text.spans import Edit, Span

_TIME = r"(?:([0-9]{1,4}):)?([0-9]{1,2}):([0-9]{1,2})(?:[,.:]([0-9]{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
FULL_TIME = r"\s*+[0-9]++:[0-9]++:[0-9]++[,.][0-9]*+\s*+"
BROKEN_ARROW = rf"\s*+[0-9]++:[0-9:,.]*+\s*+-->|{FULL_TIME}-*+>"
_NEW_VOICE = re.compile(r"<v[ .]|[-–—>♪♫…]|\.\.")  # in a line's lead, once its other tags are taken out
_SPEAKER = regex.compile(r"(?P<name>\p{Lu}[\w.'’-]*+(?: [\p{Lu}\d#(][\w.'’)-]*+){0,3}):(?!\d)")
_VOICE = re.compile(r"<v[^ <>]* ([^<>]+)>")
_POSITION = re.compile(r"\\(?:an?\d+|pos\([^()]*\))|\b(?:line|position|region):\S+")
_NO_LIST_OR_ASIDE = re.compile(r"(?:[^\W\d_]++(?:['’-](?=\w))?|[ ,.!?]++)++")
_STOPS = tuple(".!?…。！？")
_LINE_BREAKS = re.compile(r"[\n\r\v\f\x85\u2028\u2029\0]+")
_LONGEST_PAUSE = 2.0  # seconds between two cues of a sentence
_MOST_CUES = 8  # in a unit, for captions with no full stops
_LONGEST_LINE = 42  # characters, as broadcasters' guidelines have it
_MOST_CUE_CHARACTERS = 5_000


@dataclass
class Cue:
    start: float  # seconds
    end: float
    lines: list[Span]
    is_timed: bool  # its words have times of their own
    position: list[str]  # on the screen, if it isn't the usual one


@dataclass(frozen=True)
class _Passage:
    unit: Unit
    codes: Codes[Tags]
    lines: list[Line]


class Subtitles(Format):
    tag: re.Pattern[str]
    broken_timing: re.Pattern[str]  # a line that was meant as a timing, if it is none

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self.file = Encoded.read(data, encoding)
        self.cues = list(self._read_cues())
        text = self.file.text
        lines = [line for index, cue in enumerate(self.cues) for line in lines_of_cue(text, cue.lines, index, self.tag)]
        # Where few lines end in a full stop, the lack of one says nothing.
        self._is_punctuated = 5 * sum(line.words.endswith(_STOPS) for line in lines) >= len(lines)
        self._passages = [self._passage(group) for group in self._grouped(lines)]

    @abstractmethod
    def payload(self, lines: Sequence[Span]) -> list[Span]:
        """A cue's text, out of all the lines between its timing and the next."""

    @abstractmethod
    def unescaped(self, text: str) -> str: ...

    @abstractmethod
    def escaped(self, text: str) -> str: ...

    def units(self) -> list[Unit]:
        return [passage.unit for passage in self._passages if has_words(passage.unit.text)]

    def is_intact(self, written: bytes) -> bool:
        copy = type(self)(self.file.reread(written).encode())
        before, after = ([(cue.start, cue.end, bool(cue.lines)) for cue in each.cues] for each in (self, copy))
        return before == after

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        for passage in self._passages:
            edits = list(self._edits_of(passage, targets))
            frames = {line.span[0]: line for line in passage.lines}
            shown = (line.lead + edit.text + line.trail for edit in edits if (line := frames.get(edit.start)))
            longest = max((len(self.unescaped(self.tag.sub("", text)).strip()) for text in shown), default=0)
            if longest > _LONGEST_LINE:
                yield Fault(
                    passage.unit.id, f"A line has {longest} characters, and should have {_LONGEST_LINE} at most."
                )

    def edits(self, targets: Mapping[str, Target]) -> Iterator[Edit]:
        return (edit for passage in self._passages for edit in self._edits_of(passage, targets))

    def _edits_of(self, passage: _Passage, targets: Mapping[str, Target]) -> Iterator[Edit]:
        target = targets.get(passage.unit.id)
        # The same words keep their line breaks, and no words at all would leave a cue empty.
        if target and target.text.strip() and target.text != passage.unit.text:
            yield from self._passage_edits(passage, _LINE_BREAKS.sub(" ", target.text))

    def _read_cues(self) -> Iterator[Cue]:
        text = self.file.text
        lines = line_spans(text)
        timings = {}
        for index, (start, end) in enumerate(lines):
            if ":" not in text[start:end]:
                continue
            if timing := _TIMING.match(text, start, end):
                timings[index] = timing.groups("0")
            elif self.broken_timing.match(text, start, end):
                raise InputError(f"It is damaged or cut off: the timing in line {index + 1:,} can't be read.")
        for index, following in pairwise([*timings, len(lines)]):
            payload = self.payload(lines[index + 1 : following])
            if sum(end - start for start, end in payload) > _MOST_CUE_CHARACTERS:
                raise InputError(
                    f"The cue in line {index + 1:,} is longer than the limit of {_MOST_CUE_CHARACTERS:,} characters."
                )
            is_timed = bool(payload and TIME_TAG.search(text, payload[0][0], payload[-1][1]))
            position = _POSITION.findall(text, lines[index][0], payload[-1][1]) if payload else []
            yield Cue(_seconds(*timings[index][:4]), _seconds(*timings[index][4:]), payload, is_timed, position)

    def _grouped(self, lines: list[Line]) -> list[list[Line]]:
        groups: list[list[Line]] = []
        for line in lines:
            if groups and (line.is_inside_tags or self._goes_on(groups[-1], line)):
                groups[-1].append(line)
            else:
                groups.append([line])
        return groups

    def _goes_on(self, group: list[Line], line: Line) -> bool:
        """Whether `line` continues the sentence that ends `group`."""
        last = group[-1]
        before = self.unescaped(last.words).strip()
        after = self.unescaped(line.words).strip()
        lead = line.lead and self.unescaped(self.tag.sub(_only_voice, line.lead))
        if (
            not (before and after)
            or after.startswith(("[", "("))
            or _SPEAKER.match(after)
            or before.endswith(("]", ")"))
        ):
            return False
        if _NEW_VOICE.search(lead) and not ("<v" in lead and line.lead == group[0].lead and last.cue != line.cue):
            return False
        if last.cue != line.cue and not self._may_span_cues(group, line, before, after):
            return False
        if before[-1].isalnum() or before[-1] == ",":
            return True
        return not _ends_sentence(before, after)

    def _may_span_cues(self, group: list[Line], line: Line, before: str, after: str) -> bool:
        earlier = self.cues[group[-1].cue]
        later = self.cues[line.cue]
        is_timed = earlier.is_timed or later.is_timed
        is_next = later.start > earlier.start and later.start - earlier.end <= _LONGEST_PAUSE
        if is_timed or not is_next or line.cue - group[0].cue >= _MOST_CUES:
            return False
        is_sign = before[-1].isalnum() and not after.isupper() and _is_title(" ".join(each.words for each in group))
        if earlier.position != later.position:
            return after[0].islower() and not is_sign
        return after[0].islower() or before.endswith(",") or (self._is_punctuated and not is_sign)

    def _passage(self, lines: list[Line]) -> _Passage:
        codes: Codes[Tags] = Codes()
        for index, line in enumerate(lines):
            if index:
                codes.add_text(joint(lines[index - 1].words, line.words))
            for piece in line.pieces:
                if not piece.is_tag:
                    codes.add_text(self.unescaped(piece.text))
                elif piece.partner is None:
                    codes.add_code((piece.text, ""))
                elif piece.opens:
                    codes.open((piece.text, piece.partner.text))
                else:
                    codes.close()
        first = lines[0]
        offset = first.span[0] - self.cues[first.cue].lines[0][0]
        start, end = self.cues[first.cue].start, self.cues[lines[-1].cue].end
        notes = [f"Time: {_clock(start)} to {_clock(end)}", f"Length: {len(lines)} × {_LONGEST_LINE} characters"]
        if speaker := _VOICE.search(first.lead) or _SPEAKER.match(first.words):
            notes.append(f"Speaker: {speaker[1]}")
        unit = Unit(f"{first.cue + 1}:{offset}", codes.text, notes=tuple(notes), tags=codes.described("…".join))
        return _Passage(unit, codes, lines)

    def _passage_edits(self, passage: _Passage, translation: str) -> Iterator[Edit]:
        letters = list(letters_of(passage.codes.parse(translation)))
        by_cue = [list(lines) for _, lines in groupby(passage.lines, key=lambda line: line.cue)]
        lengths = [sum(len(line.words) for line in lines) for lines in by_cue]
        shown: Sequence[Letter] = ()
        for lines, part in zip(by_cue, shared_out(_in_time_order(letters), lengths), strict=True):
            shown = part or shown  # with too few words for the cues, the last ones stay on the screen
            parts = shared_out(shown, [len(line.words) for line in lines])
            for line, words in zip(lines, parts, strict=True):
                runs = (text if is_tag else self.escaped(text) for text, is_tag in text_and_tags(words))
                yield Edit(*line.span, "".join(runs))
                if not words:  # an empty line would end the cue
                    start = line.span[0]
                    yield Edit(line.previous_end, start, "".join(tag[0] for tag in self.tag.finditer(line.lead)))


def _ends_sentence(before: str, after: str) -> bool:
    joined = f"{before} {after}"
    if _NO_LIST_OR_ASIDE.fullmatch(joined):  # most lines, for which this is twice as quick
        return len(before) in sentence_ends(joined, "")
    return any(end == len(before) for _, end in split_sentences(joined, ""))


def _is_title(text: str) -> bool:
    """As a sign is: no full stop, and no word in lower case but a small one within it."""
    words = text.split()
    is_capitalised = not any(word.islower() for word in words if len(word) > 3 or word in (words[0], words[-1]))
    return is_capitalised and text[-1].isalnum() and text != text.lower()


def _clock(seconds: float) -> str:
    minutes = int(seconds // 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds % 60:06.3f}"


def _only_voice(tag: re.Match[str]) -> str:
    return tag[0] if tag[0].startswith("<v") else ""


def _in_time_order(letters: list[Letter]) -> list[Letter]:
    """Words may change places, but the times at which they are sung must still rise."""
    places = [index for index, letter in enumerate(letters) if letter.is_code and TIME_TAG.fullmatch(letter.text)]
    times = sorted((letters[index].text for index in places), key=lambda time: (len(time), time))
    for index, time in zip(places, times, strict=True):
        letters[index] = letters[index]._replace(text=time)
    return letters


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


_LOOK_ALIKES = str.maketrans("<>{}", "‹›()")


class Srt(Subtitles):
    tag = re.compile(r"</?(?:[bius]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}|\{/?[biu]\}", re.IGNORECASE)
    broken_timing = re.compile(rf"{BROKEN_ARROW}|{FULL_TIME}-*+$")

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        super().__init__(data, encoding)
        if not self.cues and self.file.text.strip():
            raise InputError("It isn't SRT: no line has a timing such as 00:00:01,000 --> 00:00:02,000.")

    def payload(self, lines: Sequence[Span]) -> list[Span]:
        """Players read on past a blank line, up to the next cue's number."""
        text = self.file.text
        filled = [line for line in lines if text[slice(*line)].strip()]
        is_followed = bool(lines) and lines[-1][1] < len(text)
        # A number with a blank line after it, and none before, is this cue's own text.
        is_own = bool(filled) and filled[-1] != lines[-1] and filled == list(lines[: len(filled)])
        has_number = is_followed and filled and text[slice(*filled[-1])].strip("\ufeff \t").isdigit() and not is_own
        return filled[:-1] if has_number else filled

    def unescaped(self, text: str) -> str:
        return text

    def escaped(self, text: str) -> str:
        """SRT has no escapes, so what would be read as a tag or a timing is respelled."""
        return self.tag.sub(lambda tag: tag[0].translate(_LOOK_ALIKES), re.sub(r"(?<!-)--++>", "→", text))

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        text = edited(self.file.text, self.edits(targets))
        # A byte order mark is SRT's only way to name its encoding.
        return self.file.encode(text) if self.file.can_hold(text) else text.encode("utf-8-sig")


_HEADER = re.compile(r"\s*WEBVTT\b[^\r\n]*+(?:(?:\r\n|\r|\n)(?![^\r\n]*-->)[^\r\n]++)*+")  # up to a gap or a cue
_BLOCK = re.compile(r"[^\r\n]++(?:(?:\r\n|\r|\n)[^\r\n]++)*+")
_UNSHOWN = re.compile(r"\s*(?:NOTE|STYLE|REGION)\b")
_LANGUAGE = re.compile(r"(?<=[\r\n])lang(?:uage)?[ \t]*:[ \t]*(?P<tag>[\w-]+)", re.IGNORECASE)
# Ruby says how to read the source's characters. Neither the model nor the translation has a use for it.
_RUBY = re.compile(r"<rt\b[^<>]*>[^<>]*|</?(?:ruby|rt)\b[^<>]*>")


class Vtt(Subtitles):
    tag = re.compile(r"<(?!/?(?:ruby|rt)\b)[/A-Za-z0-9][^<>]*>")
    broken_timing = re.compile(rf"{BROKEN_ARROW}|{FULL_TIME}-++$")  # a time alone may be a cue's id or its text

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        super().__init__(data, encoding)
        header = _HEADER.match(self.file.text)
        if header is None:
            raise InputError("It isn't WebVTT: it doesn't start with WEBVTT.")
        self._label = _LANGUAGE.search(header[0])
        self._header_end = header.end()

    def leftovers(self) -> list[Leftover]:
        blocks = _BLOCK.finditer(self.file.text, self._header_end)
        strays = (
            each for each in blocks if "-->" not in each[0] and not _UNSHOWN.match(each[0]) and has_words(each[0])
        )
        return by_line(self.file.text, ((each.start(), "stray", each[0]) for each in strays))

    def payload(self, lines: Sequence[Span]) -> list[Span]:
        """After an empty line come comments, and the next cue's id."""
        text = self.file.text
        own = list(takewhile(lambda line: line[0] < line[1], lines))
        # Strictly, a line of spaces is text. As the only gap before the next cue, it was meant to be empty.
        if len(own) == len(lines):
            own[1:] = takewhile(lambda line: text[slice(*line)].strip(), own[1:])
        return own

    def unescaped(self, text: str) -> str:
        return html.unescape(_RUBY.sub("", text))

    def escaped(self, text: str) -> str:
        return html.escape(text, quote=False)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        edits = list(self.edits(targets))
        if self._label and targets and not label_fits(self._label["tag"], language):
            edits.append(Edit(*self._label.span("tag"), language))
        text = edited(self.file.text, edits)
        return text.encode("utf-8-sig" if self.file.byte_order_mark else "utf-8")  # players read nothing else
