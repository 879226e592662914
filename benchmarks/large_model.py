"""A large decoder-only model on a CPU: its memory, its opening, its writing beside llama.cpp, and what int8 changes.

    python benchmarks/large_model.py ../shared/data [--only memory|writing|words]... [--llama-bench PATH]

memory: in a process for each precision, the peak of what the system can't drop (Linux's RssAnon) while it opens,
  translates `--sentences` of newstest2014 as a file, and then inspects and explains one. The mapped file isn't counted.
  The opening is timed from the process's start, after one that filled the system's cache.
writing: tokens a second in int8, against `llama-bench` on the same weights in Q8_0, in turns. The peer needs llama.cpp
  (conda-forge has it) and the `gguf` package.
words: how many of `--sentences` int8 translates otherwise than `auto` does, and the BLEU of both.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil
from measuring import in_a_process, newstest, seconds_of

from engine.store.capacity import need
from engine.store.locate import describe, locate

PRECISIONS = "int8", "auto"
TOKENS = 48
PAIR = "The supplier is liable for damage caused during transport.", "Der Lieferant haftet für Transportschäden."


class PeakMemory(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.gigabytes = 0.0
        self.start()

    def run(self) -> None:
        while True:
            held = psutil.Process().memory_info()
            self.gigabytes = max(self.gigabytes, (held.rss - held.shared) / 1e9)
            time.sleep(0.01)


def opened(model: str, precision: str, threads: int):
    from engine import Translator
    from engine.system.runtime import tune_process

    tune_process()
    return Translator(model, to="de", device="cpu", precision=precision, threads=threads)


def use(model: str, precision: str, threads: int, sources: list[str], explains: bool) -> tuple[list[float], list[str]]:
    """The seconds to open, the peak after each stage, and the translations."""
    began = time.perf_counter()
    peak = PeakMemory()
    translator = opened(model, precision, threads)
    figures = [time.perf_counter() - began]
    texts = [each.text for each in translator.translate_lines(sources)]
    figures.append(peak.gigabytes)
    if explains:
        import engine

        engine.inspect(translator, *PAIR)
        why = translator.why(*PAIR, word="haftet")
        why.lens()
        why.attribution("gradient")
    return [*figures, peak.gigabytes], texts


def write_gguf(folder: Path, path: Path) -> None:
    """A Llama in Q8_0, without its vocabulary. Its queries aren't put in llama.cpp's order, which costs no time."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        kind = gguf.GGMLQuantizationType["Q8_0" if weight.dim() == 2 else "F32"]
        stored = gguf.quantize(weight.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def compare_writing(model: str, threads: int, rounds: int, bench: str, peer: Path) -> None:
    """Ours is the difference of two searches of fixed lengths, so that neither side counts a prompt."""
    from engine.search.options import Rules, SearchOptions

    translator = opened(model, "int8", threads)
    source = translator.direction.encode_source(PAIR[0])

    def search(beam: int, tokens: int) -> float:
        translator.model.clear()
        rules = Rules(min_length=tokens + 1, max_length=tokens)
        return seconds_of(translator.search, source, SearchOptions(beam, rules=rules))

    rates: dict[str, list[float]] = {"llama.cpp Q8_0": [], "int8, beam 1": [], "int8, beam 4": []}
    command = [bench, "-m", str(peer), "-p", "0", "-n", str(TOKENS), "-t", str(threads), "-r", "1", "-o", "json"]
    search(1, 2)
    for _ in range(rounds):
        (found,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        rates["llama.cpp Q8_0"].append(found["avg_ts"])
        for beam in (1, 4):
            rates[f"int8, beam {beam}"].append(TOKENS / (search(beam, TOKENS + 2) - search(beam, 2)))
    theirs = statistics.median(rates["llama.cpp Q8_0"])
    print("| writing | tokens a second | ratio |")
    for name, each in rates.items():
        print(f"| {name} | {statistics.median(each):.1f} | {statistics.median(each) / theirs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--only", action="append", choices=["memory", "writing", "words"])
    parser.add_argument("--sentences", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--llama-bench", default=shutil.which("llama-bench"))
    parser.add_argument("--keep", type=Path, help="a folder in which the peer's weights are kept")
    asked = parser.parse_args()
    parts = asked.only or ["memory", "writing", "words"]
    sources, references = newstest(asked.data / "wmt14", part=slice(0, 10 * asked.sentences, 10))
    if {"memory", "words"} & set(parts):
        in_a_process(use, asked.model, "int8", asked.threads, [], False)
        arguments = asked.threads, sources, "memory" in parts
        results = {each: in_a_process(use, asked.model, each, *arguments) for each in PRECISIONS}
    if "memory" in parts:
        print("| precision | opening, s | translating, GB | explaining too, GB | foreseen, GB |")
        for precision, (figures, _) in results.items():
            foreseen = need(describe(asked.model).size, precision) / 1000
            print(f"| {precision} | {' | '.join(f'{each:.2f}' for each in (*figures, foreseen))} |")
    if "words" in parts:
        import sacrebleu

        rounded, exact = (results[each][1] for each in PRECISIONS)
        scores = " and ".join(f"{sacrebleu.corpus_bleu(each, [references]).score:.1f}" for each in (rounded, exact))
        changed = sum(one != other for one, other in zip(rounded, exact, strict=True))
        print(f"int8 changes {changed} of {len(sources)} sentences. BLEU in int8 and auto: {scores}.")
    if "writing" in parts:
        if not asked.llama_bench:
            raise SystemExit("llama-bench wasn't found. Name it with --llama-bench.")
        with tempfile.TemporaryDirectory() as scratch:
            peer = (asked.keep or Path(scratch)) / f"{Path(asked.model).name}-q8_0.gguf"
            if not peer.exists():
                in_a_process(write_gguf, locate(asked.model), peer)
            compare_writing(asked.model, asked.threads, asked.rounds, asked.llama_bench, peer)


if __name__ == "__main__":
    main()
