from tests.app.driving import click, enter


def test_each_stop_opens_a_live_view_and_the_persons_text_is_kept(window, tmp_path):
    (tmp_path / "mine.html").write_text("<p>My own text.</p>")
    window.document.autosave.open_file(tmp_path / "mine.html")
    window.settle()
    inspector = window.translate.inspector
    views = {
        "Positions": lambda: inspector.model.tensor,
        "Queries, keys and the softmax": lambda: inspector.attention.inside,
        "The decoder's mask": lambda: inspector.attention.head,
        "Beam search and the length penalty": lambda: inspector.search.view,
        "Why this word?": lambda: inspector.why.attribution.sides[0].text,
    }
    tour = window.tour
    tour.go_to(0)
    for stop in tour.topics:
        window.settle()
        assert stop.text in tour.text
        if view := views.pop(stop.title, None):
            assert view().isVisible() and view().drawing, stop.title
        if not views:
            break
        click(tour.next)
    assert not views
    window.document.autosave.swap()
    assert window.document.work.origin


def test_berts_stop_brings_its_model_and_the_next_stop_one_that_translates(window, from_hub):
    from_hub("google-bert/bert-base-uncased")
    enter(window, "We eat.")
    window.tour.go_to(next(place for place, stop in enumerate(window.tour.topics) if stop.model))
    window.settle()
    window.settle()
    ranking = window.translate.inspector.attention.ranking
    assert (ranking.link_from.currentText().split()[0], ranking.link_to.currentText().split()[0]) == ("she", "cat")
    assert ranking.controls
    window.tour.go_to(0)
    window.settle()
    window.settle()
    assert window.model.translates and window.translate.inspector.model.tensor.drawing


def test_bleus_stop_brings_something_to_score(window):
    window.tour.go_to([stop.title for stop in window.tour.topics].index("BLEU"))
    window.settle()
    view = window.evaluate.results.sentence_bleu
    assert view.isVisible() and view.table.rows and "brevity penalty" in view.working.text()
