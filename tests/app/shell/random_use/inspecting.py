"""The inspector's tabs."""

from app.pages.translate.inspector.inspector import TABS
from tests.app.shell.random_use.user import SNIPPETS, Action

_STUDY = """\
source\ttarget\trival\tother
He eats.\tEr isst.\tSie isst.\tShe eats.
We eat.\tWir essen.\tIhr esst.\tI eat.
"""


def actions(user, ledger):
    page = user.page
    attention = page.inspector.attention
    why = page.inspector.why
    study = user.window.study
    views = [
        attention.grid,
        attention.head,
        attention.ranking.table,
        page.inspector.search.view,
        page.inspector.search.head,
        *page.inspector.compare.views,
        page.inspector.search.step,
        page.side.checks.table,
        page.side.terms.table,
        page.masks,
        page.inspector.model.diagram,
        page.inspector.model.tensor,
        *(view for side in why.attribution.sides for view in (side.text, side.matrix)),
        why.lens.view,
        why.heads.table,
        *why.heads.grids.views,
        *why.patching.grids.views,
        study.results.picture,
        study.results.figures,
        study.results.sentences,
    ]
    groups = attention.kinds, attention.pictures, page.memory.view, why.chooser, why.attribution.forms
    groups += why.lens.scopes, why.patching.ways
    buttons = [each for group in groups for each in group.buttons.values()]
    buttons += (
        attention.hide_special,
        attention.merge_words,
        page.inspector.compare.pin_button,
        why.attribution.whole_words,
    )
    buttons += why.heads.switch, study.results.switch, study.activity.cancel_button, study.side_by_side
    buttons += (
        page.inspector.search.play,
        *page.inspector.search.sides.buttons.values(),
        *why.heads.scopes.buttons.values(),
    )
    boxes = [attention.ranking.chooser, why.words, *(side.methods for side in why.attribution.sides)]
    boxes += study.form.kinds, study.results.order, study.results.studies, page.inspector.search.alternatives.tokens
    pairs = user.folder / "study.tsv"
    pairs.write_text(_STUDY)

    def ask_why():
        page.open(why)
        user.enter(user.pick([why.rival, why.patching.other]), user.pick(SNIPPETS))

    def run_a_study():
        user.window.show_page("study")
        user.choose_in([study.form.kinds])
        user.enter(study.form.file, str(user.pick([pairs, pairs, pairs, user.folder / "missing.tsv"])))
        user.window.show_page(user.pick(["study", "translate"]))

    return [
        Action(14, lambda: user.use_a_view(views)),
        Action(6, lambda: user.press_a_button(buttons)),
        Action(2, lambda: user.choose_in(boxes)),
        Action(5, lambda: page.inspect(user.pick(list(TABS)))),
        Action(0.2, page.switch_enlarged),
        Action(2, page.switch_mode),
        Action(1, page.side.checks.go_to_next),
        Action(1, page.heads_off.restore),
        Action(1.5, ask_why),
        Action(0.3, run_a_study),
    ]
