"""How often each precision gives float32's own translation, and what it costs in BLEU.

    python benchmarks/decoding_agreement.py ../shared/data/wmt14

Every third sentence of newstest2014 English-German, beam 4, `--raw`. Nothing is timed.
`--precisions float32 gpu` imitates the rounding of the GPU's kernels, on the CPU.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import sacrebleu
from torch import Tensor, nn

from engine import Translator
from engine.backends.base import PackedLinear
from engine.backends.cpu.float_linears import OneDnnLinear
from engine.files.text_files import read_lines
from engine.system.runtime import tune_process

PRECISIONS = "float32", "auto", "int8"
SENTENCES_AT_ONCE = 64


def kept_texts(file: Path) -> dict[str, str]:
    """By their sources."""
    return json.loads(file.read_text()) if file.exists() else {}


def round_as_on_a_gpu(exact: nn.Module, fast: nn.Module) -> None:
    """To float16: the weights, each product's input, and the queries, keys and values."""

    class Rounded(PackedLinear):
        def __init__(self, name: str, linear: nn.Linear) -> None:
            super().__init__()
            self._product = OneDnnLinear(linear.weight.detach().half().float(), linear.bias)
            self._scale = 16 if name.endswith("down") else 1
            self._is_kept = "query" in name or "key" in name

        def __call__(self, x: Tensor) -> Tensor:
            y = self._product((x / self._scale).half().float() * self._scale)
            return y.half().float() if self._is_kept else y

    for name, linear in exact.named_modules():
        if isinstance(linear, nn.Linear):
            fast.set_submodule(name, Rounded(name, linear))


def translate_the_rest(model: str, precision: str, sources: list[str], file: Path, deadline: float) -> None:
    texts = kept_texts(file)
    waiting = sorted(set(sources) - set(texts), key=lambda source: (len(source), source))
    if not waiting or time.monotonic() > deadline:
        return
    translator = Translator(
        model, "de", device="cpu", precision="float32" if precision == "gpu" else precision, raw=True
    )
    if precision == "gpu":
        round_as_on_a_gpu(translator.decoding.exact, translator.decoding.fast)
    while waiting and time.monotonic() < deadline:
        block, waiting = waiting[:SENTENCES_AT_ONCE], waiting[SENTENCES_AT_ONCE:]
        texts |= zip(block, (each.text for each in translator.translate_lines(block, split=False)), strict=True)
        file.write_text(json.dumps(texts))


def report(files: dict[str, Path], sources: list[str], references: list[str]) -> None:
    texts = {precision: list(map(kept_texts(file).get, sources)) for precision, file in files.items()}
    if missing := sum(each.count(None) for each in texts.values()):
        raise SystemExit(f"{missing} translations remain. Run it again.")
    first = next(iter(texts.values()))
    print(f"| precision | same text, of {len(sources):,} | BLEU |")
    for precision, own in texts.items():
        bleu = sacrebleu.corpus_bleu(own, [references]).score
        print(f"| {precision} | {sum(map(str.__eq__, own, first)):,} | {bleu:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt14", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS, help="same texts are to the first")
    parser.add_argument("--every", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, help="a folder for this model's translations, which a later run goes on from"
    )
    parser.add_argument("--seconds", type=float, default=float("inf"), help="with --keep: stops after about this long")
    arguments = parser.parse_args()
    tune_process()
    deadline = time.monotonic() + arguments.seconds
    sources, references = (
        list(read_lines(arguments.wmt14 / f"en-de.{side}"))[:: arguments.every] for side in ("en", "de")
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        files = {precision: folder / f"{precision}.json" for precision in arguments.precisions}
        for precision, file in files.items():
            translate_the_rest(arguments.model, precision, sources, file, deadline)
        report(files, sources, references)


if __name__ == "__main__":
    main()
