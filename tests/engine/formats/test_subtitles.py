import io
import random
import re

import pytest
import srt
import webvtt

from engine.formats.base import Target
from engine.formats.subtitles import Srt, Vtt
from engine.system.errors import InputError


def srt_of(*cues, seconds_apart=1):
    timings = (f"00:00:{n * seconds_apart:02},000 --> 00:00:{n * seconds_apart:02},900" for n in range(len(cues)))
    return "".join(f"{n}\n{timing}\n{cue}\n\n" for n, (timing, cue) in enumerate(zip(timings, cues, strict=True), 1))


def vtt_of(*cues):
    return "WEBVTT\n\n" + re.sub(r",(?=\d00)", ".", srt_of(*cues))


def texts(subtitles):
    return [unit.text for unit in subtitles.units()]


def written(subtitles, change):
    return subtitles.write({unit.id: Target(change(unit.text)) for unit in subtitles.units()}, "de")


@pytest.mark.parametrize(
    ("cues", "units"),
    [
        (["I saw the\nold", "house. It fell.", "Yes."], ["I saw the old house. It fell.", "Yes."]),
        (["I met Mr.", "Smith and", "Tom."], ["I met Mr. Smith and Tom."]),
        (["Stop.\nGo home."], ["Stop.", "Go home."]),
        (["- Who\n- Me", "[door shuts]", "TOM: hi."], ["Who", "Me", "[door shuts]", "TOM: hi."]),
        (["Part one", "Part two"], ["Part one", "Part two"]),
        (["{\\an8}<i>It was</i>", "<i>a <b>big</b> one.</i>"], ["It was a <1>big</1> one."]),
        (["a <i>b.\nC</i> d <1>"], ["a <1>b. C</1> d <2/>"]),
        (["♪ la la ♪", "♪ la ♪", "♪", "42"], ["la la", "la", "42"]),
    ],
)
def test_a_sentence_is_one_unit(cues, units):
    assert texts(Srt(srt_of(*cues).encode())) == units


def test_a_pause_or_a_new_voice_ends_a_sentence():
    assert texts(Srt(srt_of("Well", "then.", seconds_apart=9).encode())) == ["Well", "then."]
    assert texts(Vtt(vtt_of("<v A>So", "<v B>we", "<v B>go &amp; eat.").encode())) == ["So", "we go & eat."]


@pytest.mark.parametrize(
    ("cues", "translation", "expected"),
    [
        (["aaa aaa\naaa", "aaa aaa."], "bb bb bb bb, bb bb.", ["bb bb bb\nbb,", "bb bb."]),
        (["<i>aa\naa</i>", "- aa"], "b", ["<i>b</i>", "- b"]),
        (["aa aa", "aa aa."], "bb bb - b -> b", ["bb bb -", "b -> b"]),
        (["aa aa", "aa."], "b", ["b", "b"]),
        (["a <b>a</b>", "a a."], "<1>b b b b.</1>", ["<b>b b</b>", "<b>b b.</b>"]),
        (["aa aa", "aa aa."], "我看见了，那座老房子", ["我看见了，", "那座老房子"]),
        (["a."], "1:00 --> 2:00\n\n<b>{\\an8}", ["1:00 → 2:00 ‹b›(\\an8)"]),
    ],
)
def test_a_translation_is_shared_out_over_the_same_cues(cues, translation, expected):
    for line_end in ("\n", "\r\n"):
        subtitles = Srt(srt_of(*cues).replace("\n", line_end).encode())
        assert written(subtitles, lambda _: translation).decode() == srt_of(*expected).replace("\n", line_end)


def test_webvtt_keeps_all_but_the_words_and_the_language():
    text = (
        "WEBVTT - title\nLanguage: {}\n\nSTYLE\n::cue {{ color: red }}\n\nNOTE a comment\nlang: en\n\n"
        "intro\n00:01.000 --> 00:02.000 line:0\n<v.loud Ann>{}\n\nNOTE more\n\n00:03.000 --> 00:04.000\n\n"
        "last\n00:05.000 --> 00:09.000\n{} <00:06.000>{} <00:07.000>{}"
    )
    translations = {"Hi.": "<b> & -->", "a <1/>b <2/>c": "z <2/>y <1/>x"}
    after = written(Vtt(text.format("en", "Hi.", *"abc").encode()), translations.get)
    assert after.decode() == text.format("de", "&lt;b&gt; &amp; --&gt;", *"zyx")


def test_an_encoding_changes_only_if_it_must():
    subtitles = Srt(srt_of("café").encode("cp1252"), "windows-1252")
    assert written(subtitles, str.upper) == srt_of("CAFÉ").encode("cp1252")
    assert written(subtitles, lambda _: "ș") == srt_of("ș").encode("utf-8-sig")


def test_any_cues_with_any_translation_keep_their_timings_and_tags():
    in_cues = ["word", "Word.", " ", " ", "\nword", "\n- word", "<i>", "</i>", "<b>", "</b>", "♪", "\n<i>", "</i>\n."]
    in_translations = ["w", "w", " ", " ", "\n\n", ",", "<1>", "</1>", "<2/>", "<2>", "</2>", "-->"]
    generator = random.Random(0)
    for _ in range(1000):
        cues = ["".join(generator.choices(in_cues, k=7)).strip() + "x" * generator.randrange(2) for _ in range(3)]
        before = srt_of(*(cue or "x" for cue in cues))
        after = written(Srt(before.encode()), lambda _: "".join(generator.choices(in_translations, k=7))).decode()
        assert [(cue.index, cue.start) for cue in srt.parse(after)] == [(c.index, c.start) for c in srt.parse(before)]
        assert after.count("\n\n") == before.count("\n\n")
        assert all(after.count(tag) >= before.count(tag) for tag in ("<i>", "</i>", "<b>", "</b>"))


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        (Srt, "Plain text", "isn't SRT"),
        (Vtt, srt_of("a"), "isn't WebVTT"),
        (Srt, srt_of("a") + "2\n00:00:02,000 --> 00:", "line 6"),
        (Srt, srt_of("a" * 5001), "limit of 5,000"),
    ],
    ids=range(4),
)
def test_a_refusal_names_its_cause(kind, text, cause):
    with pytest.raises(InputError, match=cause):
        kind(text.encode())


def read_independently(kind, data):
    if kind is Srt:
        return [((cue.index, cue.start, cue.end, cue.proprietary), cue.content) for cue in srt.parse(data.decode())]
    cues = webvtt.from_buffer(io.StringIO(data.decode()))
    return [((cue.identifier, cue.start, cue.end, cue.voice), cue.text) for cue in cues]


def test_real_files_come_back_the_same_and_all_their_words_are_found(shared_data):
    paths = sorted((shared_data / "documents" / "subtitles").iterdir())
    assert paths
    for path in paths:
        kind = Srt if path.suffix == ".srt" else Vtt
        data = path.read_bytes()
        assert written(kind(data), str) == re.sub(rb"(?i)(lang\w*: )en", rb"\1de", data)
        before = read_independently(kind, data)
        after = read_independently(kind, written(kind(data), str.swapcase))
        assert [frame for frame, _ in after] == [frame for frame, _ in before]
        assert all(text for _, text in after)
        old, new = (re.sub(r"<.*?>", "", " ".join(text for _, text in cues)).split() for cues in (before, after))
        assert new == [word.swapcase() for word in old]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_webvtt_is_always_written_in_utf_8(encoding):
    subtitles = Vtt(vtt_of("café").encode(encoding), "windows-1252")
    assert written(subtitles, str.upper).decode("utf-8-sig") == vtt_of("CAFÉ")


def test_a_time_with_no_arrow_is_an_id_or_text_in_webvtt():
    text = "WEBVTT\n\nNOTE\n00:00:09.000\n\n00:00:01.000\n00:00:01.000 {} 00:00:02.000\nHe ran it in\n2:01:39.0\n"
    assert texts(Vtt(text.format("-->").encode())) == ["He ran it in 2:01:39.0"]
    with pytest.raises(InputError, match="line 7"):
        Vtt(text.format("->").encode())


@pytest.mark.parametrize("end", ["</rt></ruby>", "</ruby>"])
def test_ruby_is_neither_read_as_words_nor_put_over_the_translation(end):
    subtitles = Vtt(vtt_of(f"<ruby.big>猫<rt>ねこ{end}が<i>いる</i>。").encode())
    assert texts(subtitles) == ["猫が<1>いる</1>。"]
    assert written(subtitles, lambda _: "A cat <1>is here</1>.").decode() == vtt_of("A cat <i>is here</i>.")


def test_webvtt_text_outside_any_cue_is_reported():
    text = vtt_of("One.\n\nTwo.", "Three.") + "NOTE a remark\n\nSTYLE\n::cue { color: red }\n"
    assert [(each.place, each.text) for each in Vtt(text.encode()).leftovers()] == [("Line 7", "Two.")]
    doubled = Vtt(vtt_of("One.").replace("\n", "\r\r\n").encode())
    assert not doubled.units() and "One." in [each.text for each in doubled.leftovers()]
