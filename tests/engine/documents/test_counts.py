from engine.documents.counts import count, exact_matches
from engine.documents.new_work import OpeningOptions, new_work
from engine.documents.work import SegmentEntry
from engine.memory.store import Memory

EN_DE = "en", "de"
PAGE = [
    "We eat.",  # confirmed
    "It <b>rains</b> today.",  # an exact match
    "The red car is very old now.",  # one word of seven differs
    "Nobody knows this one.",  # edited
    "Nobody knows this one.",
    "Tom has a <i>dog</i>.",  # an exact match that has lost its tags
    "猫が寝る",
]


def test_words_are_counted_by_state_and_match_and_only_sound_exact_matches_are_offered(tmp_path):
    (tmp_path / "a.html").write_text("".join(f"<p>{each}</p>" for each in PAGE), encoding="utf-8")
    work = new_work(tmp_path / "a.html", OpeningOptions())
    work.put({0: SegmentEntry("We eat.", "Wir speisen.", confirmed=True), 3: SegmentEntry(PAGE[3], "Keiner.")})
    memory = Memory()
    memory.add("It <1>rains</1> today.", "Heute <1>schüttet</1> es.", EN_DE)
    memory.add("The red car is very new now.", "Das rote Auto ist jetzt ganz neu.", EN_DE)
    memory.add("Tom has a <1>dog</1>.", "Tom hat einen Hund.", EN_DE)
    assert {kind: each for kind, each in count(work, memory, EN_DE).items() if each.segments} == {
        "confirmed": (1, 2),
        "edited": (1, 4),
        "machine": (5, 22),
        "100%": (2, 7),
        "85–94%": (1, 7),
        "repetition": (1, 4),
        "no match": (2, 8),
    }
    assert exact_matches(work, memory, EN_DE) == {
        1: SegmentEntry("It <1>rains</1> today.", "Heute <1>schüttet</1> es.", True)
    }
