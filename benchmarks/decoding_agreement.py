"""How often each precision gives float32's own translation, and what it costs in BLEU.

    python benchmarks/decoding_agreement.py ../shared/data/wmt14

Every third sentence of newstest2014 English-German, beam 4, `--raw`. Nothing is timed.
`--precisions float32 gpu` imitates the rounding of the GPU's kernels, on the CPU.
"""

import argparse
from pathlib import Path

import sacrebleu
from measuring import newstest
from torch import Tensor, nn

from engine import Translator
from engine.backends.base import PackedLinear
from engine.backends.cpu.float_linears import OneDnnLinear
from engine.system.runtime import tune_process

PRECISIONS = "float32", "auto", "int8"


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


def translated(model: str, precision: str, sources: list[str]) -> list[str]:
    as_on_a_gpu = precision == "gpu"
    translator = Translator(model, "de", device="cpu", precision="float32" if as_on_a_gpu else precision, raw=True)
    if as_on_a_gpu:
        round_as_on_a_gpu(translator.decoding.exact, translator.decoding.fast)
    return [each.text for each in translator.translate_lines(sources, split=False)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt14", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS, help="same texts are to the first")
    parser.add_argument("--every", type=int, default=3)
    arguments = parser.parse_args()
    tune_process()
    sources, references = newstest(arguments.wmt14, part=slice(0, None, arguments.every))
    print(f"| precision | same text, of {len(sources):,} | BLEU |")
    first = None
    for precision in arguments.precisions:
        texts = translated(arguments.model, precision, sources)
        first = first or texts
        bleu = sacrebleu.corpus_bleu(texts, [references]).score
        print(f"| {precision} | {sum(map(str.__eq__, texts, first)):,} | {bleu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
