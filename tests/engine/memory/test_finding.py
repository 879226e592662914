import random

from engine.memory.store import Memory

EN_DE = "en", "de"
WORDS = ["a", "the", "cat", "cats", "dog", "runs", "sleeps", "red", "big", "now"]


def memory_of(*sources):
    memory = Memory()
    for source in sources:
        memory.add(source, source.upper(), EN_DE)
    return memory


def sentence(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(1, 8)))


def percent(first, second):
    """The textbook's edit distance, over words."""
    first, second = first.split(), second.split()
    row = list(range(len(second) + 1))
    for i, word in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (word != other)))
    longest = max(len(first), len(second))
    return (longest - row[-1]) * 100 // longest


def test_matches_are_those_of_comparing_with_every_entry_through_any_changes():
    chance = random.Random(0)
    memory = memory_of(*(sentence(chance) for _ in range(400)))
    for _ in range(60):
        memory.delete(*chance.sample(list(memory.entries(EN_DE)), chance.randint(0, 2)))
        memory.add(sentence(chance), "x", chance.choice([EN_DE, ("en", "fr")]))
        asked = sentence(chance)
        least = chance.choice([1, 50, 75])
        ranked = sorted(((percent(asked, entry.source), entry) for entry in memory.entries(EN_DE)), reverse=True)
        found = memory.matches(asked, EN_DE, limit=5, least=least)
        assert [(match.percent, match.entry) for match in found] == [each for each in ranked[:5] if each[0] >= least]
        assert memory.neighbours(asked, EN_DE) == memory.copy().neighbours(asked, EN_DE)


def test_a_match_marks_what_differs_on_both_sides():
    asked = "😀 Tighten the <3>left nut</3> to 7 Nm."
    (match,) = memory_of("Tighten the <1>nut</1> to 5 Nm at once.").matches(asked, EN_DE, least=50)
    assert match.percent == 50
    assert [asked[slice(*span)] for span in match.sentence_spans] == ["😀", "left", "7"]
    assert [match.entry.source[slice(*span)] for span in match.entry_spans] == ["5", "at once"]
    assert match.entry.target == "TIGHTEN THE <3>NUT</3> TO 5 NM AT ONCE."


def test_only_an_exact_match_has_a_hundred_percent():
    memory = memory_of("Open the <1>door</1>.", "open the door!", "Open the door.", "...")
    assert [match.percent for match in memory.matches("Open the door.", EN_DE)] == [100, 99, 99]
    assert [match.percent for match in memory.matches("...", EN_DE)] == [100]
    assert memory.matches("", EN_DE) == Memory().matches("Open the door.", EN_DE) == []


def test_a_script_without_spaces_is_compared_by_its_characters():
    (match,) = memory_of("我有一只猫。").matches("我有一只狗。", EN_DE)
    assert (match.percent, match.sentence_spans, match.entry_spans) == (80, ((4, 5),), ((4, 5),))


def test_neighbours_cover_a_rare_word_before_they_repeat_each_other():
    alike = [f"Please hand me the {thing}." for thing in ("salt", "pen", "book", "key", "cup", "map", "bag", "hat")]
    memory = memory_of("Rusty gaskets leak.", *alike, "Nothing in common.")
    found = [entry.source for entry in memory.neighbours("Please hand me the gasket.", EN_DE)]
    assert found == ["Rusty gaskets leak.", "Please hand me the hat."]
    assert memory.neighbours("Quite unrelated", EN_DE) == ()


def test_a_large_memory_offers_few_imported_words_but_still_a_persons_own(tmp_path):
    sentence = "alpha bravo charlie delta echo foxtrot golf hotel india juliet"
    words = sentence.split()
    memory = Memory()

    def add(sources):
        (tmp_path / "a.tsv").write_text("".join(f"{source}\tx\n" for source in sources))
        memory.import_corpus(tmp_path / "a.tsv", EN_DE)

    add(f"{word} and seven more words that are of" for word in words[1:])
    own = memory.add("alpha" + " filler" * 150, "x", EN_DE)
    assert len(memory.neighbours(sentence, EN_DE)) == 5
    add(f"Line {number}" for number in range(5000))
    *imported, last = memory.neighbours(sentence, EN_DE)
    assert (len(imported), last) == (12 // 8, own)
