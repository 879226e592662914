"""The inspector's tabs."""

from tests.app.shell.random_use.user import SNIPPETS, Action

_STUDY = """\
source\ttarget\trival\tother
He eats.\tEr isst.\tSie isst.\tShe eats.
We eat.\tWir essen.\tIhr esst.\tI eat.
"""


def actions(user, ledger):
    page = user.page
    attention = page.attention
    why = page.why
    study = page.study
    views = [
        attention.grid,
        attention.head,
        attention.ranking.table,
        page.tree.view,
        page.tree.head,
        *page.compare.views,
        page.alternatives.tokens,
        page.checks_tab.table,
        page.glossary.here,
        page.masks,
        *(view for side in why.attribution.bitext for view in (side.text, side.matrix)),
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
    buttons += attention.hide_special, attention.merge_words, page.compare.pin_button, why.attribution.whole_words
    buttons += why.heads.switch, study.results.switch, study.activity.cancel_button, page.inspector.restore_button
    boxes = [attention.ranking.chooser, why.words, *(side.methods for side in why.attribution.bitext)]
    boxes += study.form.kinds, study.results.order
    pairs = user.folder / "study.tsv"
    pairs.write_text(_STUDY)

    def ask_why():
        page.tabs.open(why)
        user.enter(user.pick([why.rival, why.patching.other]), user.pick(SNIPPETS))

    def run_a_study():
        page.tabs.open(study)
        user.choose_in([study.form.kinds])
        user.enter(study.form.file, str(user.pick([pairs, pairs, pairs, user.folder / "missing.tsv"])))

    return [
        Action(14, lambda: user.use_a_view(views)),
        Action(6, lambda: user.press_a_button(buttons)),
        Action(2, lambda: user.choose_in(boxes)),
        Action(5, lambda: page.tabs.open(page.tabs.widget(user.chance.randrange(page.tabs.count())))),
        Action(0.2, page.inspector.switch_maximised),
        Action(1, lambda: page.inspector.choose("usual")),
        Action(1, page.checks_tab.go_to_next),
        Action(1, page.heads_off.restore),
        Action(1.5, ask_why),
        Action(0.3, run_a_study),
    ]
