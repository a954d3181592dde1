#!/usr/bin/env python3
"""Times lamina and its peers in turn, and prints the median of each round's ratio as a Markdown table.

    peers.py --llama-bench PATH [--rounds 3] [--only TEXT] [--json docs/performance.json]

Text models meet a llama-bench on random GGUF files of the same shapes, written to --scratch, in the fastest of its
formats of that size. The others meet PyTorch, ONNX Runtime and CTranslate2. It needs numpy and ik_llama.cpp's gguf-py
folder on PYTHONPATH, and for those others transformers, onnx, onnxruntime and ctranslate2.
"""

import argparse
import functools
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from random_gguf import write_random_gguf

ROOT = Path(__file__).resolve().parents[1]
Figures = dict[str, float]
Side = Callable[[], Figures]
PREFILL, DECODE = "prefill tokens/s", "decode tokens/s"


@dataclass
class Contest:
    """All sides give figures by the same names. `targets` has the ratios aimed for; more is always faster."""

    name: str
    ours: Side
    peers: dict[str, Side]
    targets: dict[str, float]


def output_of(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout


class Sides:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    def lamina(self, names: dict[str, str], *flags: object, repeats: int = 1) -> Figures:
        common = ("--threads", self.args.threads, "--repeats", repeats, "--json")
        figures = json.loads(output_of(self.args.lamina, "bench", *flags, *common))
        return {name: figures[field] for name, field in names.items()}

    def lamina_text(self, preset: str, weights: str, prompt: int, new: int, streams: int = 1) -> Figures:
        names = {PREFILL: "prefill_tokens_per_s", DECODE: "decode_tokens_per_s"}
        return self.lamina(
            names, preset, "--weights", weights, "--prompt-tokens", prompt, "--new-tokens", new, "--streams", streams
        )

    def llama_bench(self, preset: str, kind: str, prompt: int, new: int) -> Figures:
        """The decode steps follow the prompt, as ours do."""
        path = self.args.scratch / f"{preset}-{kind}.gguf"
        if not path.exists():
            write_random_gguf(preset, kind, path)
        work = ["-p", prompt if prompt <= 256 else 0, "-n", 0, "-gp", f"{prompt},{new}", "-r", 1]
        results = output_of(self.args.llama_bench, "-m", path, "-t", self.args.threads, "-rtr", 1, *work, "-o", "json")
        return {DECODE if result["n_gen"] else PREFILL: result["avg_ts"] for result in json.loads(results)}

    def torch_mimi(self) -> Figures:
        from speech_peers import torch_mimi_seconds

        return {"ms a frame": 1e3 * torch_mimi_seconds(self.args.threads)}

    def onnx_wavlm(self, int8: bool) -> Figures:
        from speech_peers import onnx_wavlm_seconds

        return {"seconds": onnx_wavlm_seconds(self.args.threads, self.args.scratch, int8)}

    def text(self, name: str, model: tuple[str, str], kinds: str, tokens: tuple[int, int], targets: Figures) -> Contest:
        """`model` is a preset and its format, and `tokens` those of the prompt and those that follow."""
        peers = {
            f"ik_llama.cpp {kind}": functools.partial(self.llama_bench, model[0], kind, *tokens)
            for kind in kinds.split()
        }
        return Contest(name, lambda: self.lamina_text(*model, *tokens), peers, targets)

    def wavlm(self, name: str, weights: str, target: float) -> Contest:
        return Contest(
            f"WavLM-large {name}, 10 s",
            lambda: self.lamina({"seconds": "encoder_s"}, "wavlm-large", "--weights", weights, repeats=3),
            {f"ONNX Runtime {name}": lambda: self.onnx_wavlm(weights == "int8")},
            {"seconds": target},
        )

    def minilm(self, name: str, weights: str, texts: int, tokens: int) -> Contest:
        def peer() -> Figures:
            from speech_peers import onnx_minilm_seconds

            seconds = onnx_minilm_seconds(self.args.threads, weights == "int8", (texts, tokens), 41)
            return {"tokens/s": texts * tokens / seconds}

        model = "sentence-transformers/all-MiniLM-L6-v2"
        flags = (model, "--weights", weights, "--streams", texts, "--prompt-tokens", tokens)
        ours = functools.partial(self.lamina, {"tokens/s": "encoder_tokens_per_s"}, *flags, repeats=41)
        work = f"MiniLM {name}, {texts} x {tokens} tokens"
        return Contest(work, ours, {f"ONNX Runtime {name}": peer}, {"tokens/s": 1.2})

    def whisper(self, name: str = "openai/whisper-small", tokens: int = 96) -> Contest:
        def ours() -> Figures:
            figures = {"window": "encoder_s", "rate": "decode_tokens_per_s"}
            parts = self.lamina(figures, name, "--weights", "int8", "--new-tokens", tokens, repeats=3)
            return {"seconds": parts["window"] + (tokens + 1) / parts["rate"]}  # One more step stands for the prompt.

        def peer() -> Figures:
            from speech_peers import ctranslate2_whisper_seconds

            return {"seconds": ctranslate2_whisper_seconds(name, self.args.threads, self.args.scratch, tokens, 3)}

        return Contest(
            f"whisper-small int8, 30 s and {tokens} tokens", ours, {"CTranslate2 int8": peer}, {"seconds": 1.2}
        )

    def contests(self) -> Iterator[Contest]:
        qwen = "qwen3-1.7b"
        # The peer's best integer kernels need VNNI.
        vnni = "VNNI" in output_of(self.args.lamina, "--version")
        integers = {PREFILL: 1.6, DECODE: 1.3} if vnni else {PREFILL: 2.4, DECODE: 1.7}
        yield self.text("Qwen3-1.7B BF16", (qwen, "stored"), "BF16", (256, 64), {PREFILL: 1.4, DECODE: 1.15})
        yield self.text("Qwen3-1.7B int8", (qwen, "int8"), "Q8_0 Q8_K_R8", (256, 128), integers)
        yield self.text("Qwen3-1.7B int4", (qwen, "int4"), "Q4_0 Q4_K IQ4_XS", (256, 192), integers)
        yield self.text("GLM-4-9B GPTQ", ("glm-4-9b", "stored"), "Q4_0", (256, 48), integers)
        yield self.text("Qwen3-1.7B int4 after 4096 tokens", (qwen, "int4"), "Q4_0", (4096, 128), {DECODE: 1.1})
        eight, one = (functools.partial(self.lamina_text, qwen, "int4", 64, 96, count) for count in (8, 1))
        yield Contest("Qwen3-1.7B int4, 8 streams", eight, {"lamina, 1 stream": one}, {DECODE: 3.0})
        mimi = functools.partial(self.lamina, {"ms a frame": "frame_ms_median"}, "mimi", "--codebooks", 8)
        yield Contest("Mimi, 8 codebooks", mimi, {"PyTorch": self.torch_mimi}, {"ms a frame": 3.0})
        yield self.wavlm("float32", "stored", 1.5)
        yield self.wavlm("int8", "int8", 1.6)
        yield self.whisper()
        for name, weights in {"float32": "stored", "int8": "int8"}.items():
            yield self.minilm(name, weights, 8, 64)
            yield self.minilm(name, weights, 1, 16)


def measure(contest: Contest, rounds: int) -> Iterator[dict]:
    sides = [("lamina", contest.ours), *contest.peers.items()]
    # Each round runs the sides in the opposite order to the last.
    results = [{name: side() for name, side in sides[:: (-1) ** number]} for number in range(rounds)]
    for figure, target in contest.targets.items():
        power = 1 if figure.endswith("/s") else -1
        medians = {name: statistics.median(result[name][figure] for result in results) for name, _ in sides}
        best = max((medians[name] ** power, name) for name in contest.peers)[1]
        ratios = [(result["lamina"][figure] / result[best][figure]) ** power for result in results]
        numbers = {"ours": medians["lamina"], "peer": medians[best], "ratio": statistics.median(ratios)}
        numbers |= {"least": min(ratios), "most": max(ratios)}
        row = {"work": contest.name, "figure": figure, "against": best, "target": target, "rounds": rounds}
        yield row | {name: round(value, 2) for name, value in numbers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--llama-bench", type=Path, required=True)
    parser.add_argument("--lamina", type=Path, default=ROOT / "build/bin/lamina")
    parser.add_argument("--scratch", type=Path, default=ROOT / "build/peers")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="*", default=[""], help="the contests whose names end in one of these")
    parser.add_argument("--json", type=Path, help="a file of results to update, for chart.py")
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    kept = json.loads(args.json.read_text()) if args.json and args.json.exists() else []
    rows = {(row["work"], row["figure"]): row for row in kept}
    print("| Work | lamina | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for contest in Sides(args).contests():
        for row in measure(contest, args.rounds) if contest.name.endswith(tuple(args.only)) else []:
            rows[row["work"], row["figure"]] = row
            line = "| {work}, {figure} | {ours} | {peer} ({against}) | {ratio} ({least} to {most}) | {target}".format(
                **row
            )
            print(line + (" |" if row["ratio"] >= row["target"] else ", missed |"), flush=True)
            if args.json:
                args.json.write_text("[\n" + ",\n".join(map(json.dumps, rows.values())) + "\n]\n")


if __name__ == "__main__":
    main()
