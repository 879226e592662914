"""Help's tour: a line about each topic, beside the ordinary view that shows it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from app.pages.translate.examples import NAP
from app.pages.translate.page import TranslatePage
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Notice
from app.widgets.parts import button
from engine.models.config import Kind
from engine.store.locate import STARTER_NAME

if TYPE_CHECKING:
    from app.pages.evaluate.page import EvaluatePage
    from app.pages.train.page import TrainPage

_SENTENCE = "I have never seen such a beautiful garden."
_BERT = "google-bert/bert-base-uncased"


class TourStop(NamedTuple):
    title: str
    text: str
    show: Callable[[], object]
    model: str = ""  # that it needs; else any Transformer that translates will do
    page: str = "translate"


class Tour(Notice):
    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        inspection: InspectionState,
        page: TranslatePage,
        show_page: Callable[[str], None],
        train: Callable[[], "TrainPage"],
        evaluate: Callable[[], "EvaluatePage"],
    ) -> None:
        """`train` and `evaluate` give those pages, which are built when first asked for."""
        super().__init__("info", ("End the tour", self.clear))
        self._model = model
        self._document = document
        self._inspection = inspection
        self._page = page
        self._show_page = show_page
        self._place = 0
        self._awaits_model = False
        self.next = button("Next", lambda: self.go_to(self._place + 1), primary=True)
        self.buttons.addWidget(self.next)
        model.loading_ended.connect(self._show_once_loaded)
        self.topics = [
            TourStop(
                "Embeddings",
                "The model reads pieces of words, each as a row of numbers. Type any sentence: every view follows.",
                partial(self._block, "embedding"),
            ),
            TourStop(
                "Positions",
                "Attention treats its tokens as a set, so their order has to be put in. Each row here is one place.",
                partial(self._block, "positions"),
            ),
            TourStop(
                "Queries, keys and the softmax",
                "One token's query is multiplied with every key, and the softmax turns those scores into weights.",
                partial(self._attention, "cross", "inside"),
            ),
            TourStop(
                "Many heads",
                "Each thumbnail is a head. Some find the word to translate next. Right-click one to switch it off.",
                partial(self._attention, "cross", "heatmap"),
            ),
            TourStop(
                "The decoder's mask",
                "The decoder sees only what it has written, so everything above the diagonal is 0.",
                partial(self._attention, "decoder", "heatmap"),
            ),
            TourStop(
                "Feed-forward blocks and residuals",
                "After attention, each token is worked on alone. Click Residual, and step through the layers.",
                partial(self._block, "feed_forward"),
            ),
            TourStop(
                "The next token",
                "Each row has read one more token of the translation, and gives the next one's probabilities.",
                partial(self._block, "softmax"),
            ),
            TourStop(
                "Beam search and the length penalty",
                "Press Play. Each token lowers log P, so finished paths are divided by a penalty for their length.",
                partial(page.inspect, "search"),
            ),
            TourStop(
                "Why this word?",
                "Attention is no explanation. Click a word of the translation, and see what its choice rests on.",
                partial(page.inspect, "why"),
            ),
            TourStop(
                "BLEU",
                "BLEU counts the runs of 1 to 4 words that the reference has too. Step through the lines.",
                lambda: evaluate().show_sentence_bleu(),
                page="evaluate",
            ),
            TourStop(
                "What attention adds (trains for a minute)",
                "Two recurrent models learn a toy language. Without attention, one vector must hold the whole source.",
                lambda: train().show_attention_demo("lengths"),
                page="train",
            ),
            TourStop(
                "A batch, and label smoothing",
                "In training the decoder is fed the right tokens. The target keeps a little for every wrong one.",
                lambda: train().show_attention_demo("batch"),
                page="train",
            ),
            TourStop(
                "Who is “she”? (downloads BERT, 440 MB)",
                "BERT only reads. Its heads are ranked by how “she” looks at “cat”, beside a control in nonsense.",
                partial(page.follow_example, NAP),
                _BERT,
            ),
        ]

    def go_to(self, place: int) -> None:
        self._place = place
        topic = self.topics[place]
        self.say(f"{place + 1} of {len(self.topics)}. {topic.text}")
        self.next.setVisible(place + 1 < len(self.topics))
        self.next.setText(f"Next: {self.topics[place + 1].title}" if self.next.isVisible() else "")
        self._show_page(topic.page)
        self._awaits_model = not self._has_its_model(topic)
        if self._awaits_model:
            self._model.open(topic.model or STARTER_NAME)
        else:
            self._show(topic)

    def _has_its_model(self, topic: TourStop) -> bool:
        model = self._model.current
        if model is None or topic.model:
            return model is not None and model.choice.models == (topic.model,)
        is_transformer = "decoder" in model.card.attention_kinds and not model.card.config.decoder_only
        return topic.page != "translate" or (is_transformer and not self._model.reads_whole)

    def _show_once_loaded(self) -> None:
        topic = self.topics[self._place]
        if self._awaits_model and self.isVisible() and self._has_its_model(topic):
            self._show(topic)
        self._awaits_model = False

    def _show(self, topic: TourStop) -> None:
        """On the person's own sentence, if one is typed."""
        text = self._document.text.strip()
        model = self._model.current
        if topic.model:
            self._document.autosave.show_example(NAP.text)
        elif topic.page == "translate" and (text in ("", NAP.text) or self._document.work.origin):
            self._document.autosave.show_example(model.examples[0] if model and model.examples else _SENTENCE)
        topic.show()

    def _block(self, part: str) -> None:
        self._page.inspect("model")
        self._page.inspector.model.choose_part(part)

    def _attention(self, kind: Kind, picture: str) -> None:
        self._page.inspect("attention")
        self._inspection.set_view(kind=kind, token=1)
        self._page.inspector.attention.pictures.buttons[picture].click()
