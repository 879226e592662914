"""The inspector's tabs, the other pages and the menus. Their controls are found, so a new one is used as well."""

from functools import cache, partial

from PySide6.QtWidgets import QMenu, QPushButton

from app.pages.translate.inspector.inspector import TABS
from engine.corpora.toy_language import toy_pairs
from engine.training.process import train
from tests.app.shell.random_use.user import SNIPPETS, Action
from tests.engine.training.small_runs import small_run, write_corpus

_STUDY = """\
source\ttarget\trival\tother
He eats.\tEr isst.\tSie isst.\tShe eats.
We eat.\tWir essen.\tIhr esst.\tI eat.
"""


def actions(user, ledger):
    window = user.window
    page = user.page
    inspector = page.inspector
    pairs = user.folder / "study.tsv"
    pairs.write_text(_STUDY)
    test_set = write_corpus(user.folder / "test.tsv", [("He eats.", "Er isst."), ("We eat.", "Wir essen.")])

    @cache
    def trained():
        run = small_run(user.folder / "run", write_corpus(user.folder / "toy.tsv", toy_pairs(120)))
        train(run.folder)
        return run.folder

    @cache
    def encoder():
        from tests.engine.small_peers import write_encoder  # which imports transformers

        return str(write_encoder(user.folder / "encoder", "roberta"))

    def read_with_an_encoder():
        window.model.open(encoder())
        window.settle()
        window.document.autosave.show_example(f"The {window.model.current.mask} eats. {user.pick(SNIPPETS)}")
        page.editors.second.replace_text(user.pick(["", "We eat."]))
        study_a_tab()
        user.use_a_view([page.masks])
        window.model.open("starter")
        window.settle()

    def use_the_inspector():
        """Not the alternatives, which edit."""
        user.use_a_control(inspector, unless=inspector.search.alternatives.isAncestorOf)

    def study_a_tab():
        page.inspect(user.pick(list(TABS)))
        user.press_a_button([*inspector.why.chooser.buttons.values(), *inspector.attention.pictures.buttons.values()])
        window.settle()
        for _ in range(4):
            use_the_inspector()

    def ask_why():
        page.open(inspector.why)
        user.enter(user.pick([inspector.why.rival, inspector.why.patching.other]), user.pick(SNIPPETS))

    def visit(name, begin=lambda: None, unless=lambda control: False):
        window.show_page(name)
        user.pick([begin, lambda: None])()
        user.pick([window.settle, lambda: None])()
        for _ in range(4):
            user.use_a_control(getattr(window, name), unless)
        window.show_page("translate")

    def begin_a_study():
        user.choose_in([window.study.form.kinds])
        user.enter(window.study.form.file, str(user.pick([pairs, pairs, pairs, user.folder / "missing.tsv"])))

    def begin_scoring():
        window.evaluate.test_set.set_files(test_set)
        user.press_a_button([window.evaluate.evaluate_button])

    def starts_a_process(control):
        """Or asks OPUS."""
        is_button = isinstance(control, QPushButton) and not control.isCheckable()
        return is_button and not window.train.view.checkpoints.isAncestorOf(control)

    def use_the_view_menu():
        menu = next(each for each in window.menus.findChildren(QMenu) if each.title() == "&View")
        user.pick([each for each in menu.actions() if not each.menu()]).trigger()
        window.show_page("translate")

    def open_a_dialog():
        menus = window.menus
        openers = page.segment.show_counts, page.files.list_works, window.choose_languages, menus.about
        user.pick([*openers, menus.ask_for_figure_settings])()

    def take_the_tour():
        window.tour.go_to(user.pick([at for at, stop in enumerate(window.tour.topics) if stop.page != "train"]))
        window.settle()
        window.show_page("translate")
        user.pick([window.tour.clear, lambda: None])()

    return [
        Action(14, use_the_inspector),
        Action(2, study_a_tab),
        Action(3, lambda: page.inspect(user.pick(list(TABS)))),
        Action(4, page.switch_mode),
        Action(2, lambda: user.use_a_view([page.side.checks.table, page.side.terms.table])),
        Action(0.5, lambda: user.press_a_button(page.memory.view.buttons.values())),
        Action(1, page.side.checks.go_to_next),
        Action(1, page.heads_off.restore),
        Action(1, ask_why),
        Action(0.1, read_with_an_encoder),
        Action(0.6, partial(visit, "study", begin_a_study)),
        Action(0.5, partial(visit, "train", lambda: window.train.open_run(trained()), starts_a_process)),
        Action(0.4, partial(visit, "evaluate", begin_scoring)),
        Action(0.3, partial(visit, "models")),
        Action(1, use_the_view_menu),
        Action(0.4, open_a_dialog),
        Action(0.2, take_the_tour),
        Action(0.03, lambda: window.choose_theme(user.pick(["light", "dark"]))),
    ]
