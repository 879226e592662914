import json
from pathlib import Path

import engine

PAIR = "We eat.\tWir speisen.\n"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_any_corpus_serves_as_a_memory(beamscope):
    table = write("a.csv", "fr,de,en\nNous mangeons.,Wir speisen.,We eat.\n")
    aligned = write("a.en", "We eat.\n"), "--memory", write("a.de", "Wir speisen.\n")
    columns = write("b.tsv", "Wir speisen.\tWe eat.\n"), "--memory-columns", "2,1"
    for memory in ([table], aligned, columns):
        (sentence,) = json.loads(beamscope("translate", "--json", "--memory", *memory, stdin="We eat.").out)[
            "sentences"
        ]
        assert sentence["exact_match"]["target"] == sentence["candidates"][0]["text"] == "Wir speisen."


def test_a_document_uses_a_memorys_file_and_leaves_it_as_it_was(beamscope):
    with engine.Memory("client.db") as memory:
        memory.add("We <1>eat</1>.", "<1>Speisen</1> wir.", ("en", "de"))
    before = Path("client.db").read_bytes()
    write("a.html", "<p><i>Hello.</i> We <b>eat</b>.</p>")
    beamscope("translate", "-i", "a.html", "-o", "b.html", "--memory", "client.db")
    assert "<b>Speisen</b> wir.</p>" in Path("b.html").read_text("utf-8")
    assert Path("client.db").read_bytes() == before


def test_a_memory_of_other_languages_is_pointed_out(beamscope):
    with engine.Memory("client.db") as memory:
        memory.add("We eat.", "Nous mangeons.", ("en", "fr"))
    outcome = beamscope("translate", "--memory", "client.db", stdin="We eat.")
    assert "no entry from en to de. It has en to fr." in outcome.err
    assert "mangeons" not in outcome.out


def test_evaluate_learns_each_reference_only_after_its_source(beamscope):
    test_set = write("test.tsv", f"{PAIR}It rains.\tEs gießt.\nIt rains.\tEs gießt.\n")
    outcome = beamscope("evaluate", "--source", test_set, "--learn", "--memory", write("m.tsv", PAIR), "-o", "all.json")
    assert "2 of 3 were exact matches" in outcome.out
    (system,) = json.loads(Path("all.json").read_bytes())
    assert [each["text"] == each["reference"] for each in system["sentences"]] == [True, False, True]
    assert sorted(path.name for path in Path().iterdir()) == ["all.json", "m.tsv", "test.tsv"]


def test_what_can_not_work_is_refused(attempt):
    memory = write("m.tsv", PAIR)
    attempt("translate", "--memory", "missing.tmx").refused("missing.tmx doesn't exist")
    attempt("translate", "--memory", memory, "-o", memory).refused("would be lost")
    attempt("translate", "--memory", write("fr.csv", "en,fr\nWe eat.,Nous mangeons.\n")).refused("fr.csv", "en,de")
    attempt("evaluate", "--source", memory, "--learn", "--raw").refused("learns nothing")


def test_without_learning_only_exact_matches_are_used(beamscope):
    memory = "--memory", write("a.tsv", "Tom bought a new car.\tTom kaufte ein neues Fahrzeug.\n")
    text = "Tom bought a new car.\nMary bought a new car.\n"
    learned, plain = (beamscope("translate", *memory, *flag, stdin=text).out for flag in ((), ("--no-learning",)))
    alone = beamscope("translate", stdin="Mary bought a new car.\n").out
    assert plain == f"Tom kaufte ein neues Fahrzeug.\n{alone}" != learned
