#!/usr/bin/env python3
"""Times lamina and its peers in turn, and prints the median of each round's ratio as a Markdown table.

    peers.py --llama-bench PATH [--rounds 3] [--only TEXT] [--json docs/performance.json]

Text models meet a llama-bench on random GGUF files of the same shapes, written to --scratch. Speech models meet
PyTorch in float32, on random weights at the published sizes. It needs numpy and gguf, and for speech transformers.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from random_gguf import write_random_gguf

ROOT = Path(__file__).resolve().parents[1]
Figures = dict[str, float]


@dataclass
class Contest:
    """Both sides give figures by the same names. `targets` has the ratios aimed for; more is always faster."""

    name: str
    peer_name: str
    ours: Callable[[], Figures]
    peer: Callable[[], Figures]
    targets: dict[str, float]


def run_json(*command: object) -> dict | list:
    return json.loads(
        subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout
    )


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Sides:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    def lamina(self, names: dict[str, str], *flags: object) -> Figures:
        figures = run_json(self.args.lamina, "bench", *flags, "--threads", self.args.threads, "--repeats", 1, "--json")
        return {name: figures[field] for name, field in names.items()}

    def lamina_text(self, preset: str, weights: str, prompt: int, new: int, streams: int = 1) -> Figures:
        names = {"prefill tokens/s": "prefill_tokens_per_s", "decode tokens/s": "decode_tokens_per_s"}
        return self.lamina(
            names, preset, "--weights", weights, "--prompt-tokens", prompt, "--new-tokens", new, "--streams", streams
        )

    def llama_bench(self, preset: str, kind: str, prompt: int, new: int) -> Figures:
        """The decode steps follow the prompt, as ours do."""
        path = self.args.scratch / f"{preset}-{kind}.gguf"
        if not path.exists():
            write_random_gguf(preset, kind, path)
        work = ["-p", prompt if prompt <= 256 else 0, "-n", 0, "-gp", f"{prompt},{new}", "-r", 1]
        results = run_json(self.args.llama_bench, "-m", path, "-t", self.args.threads, "-rtr", 1, *work, "-o", "json")
        return {"decode tokens/s" if result["n_gen"] else "prefill tokens/s": result["avg_ts"] for result in results}

    def torch_mimi(self) -> Figures:
        import torch
        from transformers import MimiConfig, MimiModel

        torch.set_num_threads(self.args.threads)
        model, frame = MimiModel(MimiConfig()).eval(), torch.randn(1, 1, 1920) / 10
        with torch.inference_mode():
            seconds = median_seconds(lambda: model.decode(model.encode(frame, num_quantizers=8).audio_codes), 30)
        return {"ms a frame": 1e3 * seconds}

    def torch_wavlm(self) -> Figures:
        import torch
        from transformers import WavLMConfig, WavLMModel

        torch.set_num_threads(self.args.threads)
        sizes = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
        model = WavLMModel(WavLMConfig(**sizes, feat_extract_norm="layer", do_stable_layer_norm=True)).eval()
        with torch.inference_mode():
            model(torch.randn(1, 16000))
            return {"seconds": median_seconds(lambda: model(torch.randn(1, 160000) / 10), 1)}

    def text(self, name: str, preset: str, weights: str, kind: str, prompt: int, new: int, **targets: float) -> Contest:
        return Contest(
            name,
            f"ik_llama.cpp {kind}",
            lambda: self.lamina_text(preset, weights, prompt, new),
            lambda: self.llama_bench(preset, kind, prompt, new),
            {f"{phase} tokens/s": target for phase, target in targets.items()},
        )

    def contests(self) -> Iterator[Contest]:
        qwen = "qwen3-1.7b"
        yield self.text("Qwen3-1.7B BF16", qwen, "stored", "BF16", 256, 16, prefill=1.15, decode=1.0)
        yield self.text("Qwen3-1.7B int8", qwen, "int8", "Q8_0", 256, 32, prefill=1.1, decode=1.2)
        yield self.text("Qwen3-1.7B int4", qwen, "int4", "Q4_0", 256, 32, prefill=1.5, decode=1.25)
        yield self.text("GLM-4-9B GPTQ", "glm-4-9b", "stored", "Q4_0", 256, 12, prefill=1.5, decode=1.2)
        yield self.text("Qwen3-1.7B int4 after 4096 tokens", qwen, "int4", "Q4_0", 4096, 32, decode=1.1)
        streams = [lambda count=count: self.lamina_text(qwen, "int4", 64, 32, count) for count in (8, 1)]
        yield Contest("Qwen3-1.7B int4, 8 streams", "lamina, 1 stream", *streams, {"decode tokens/s": 3.0})
        mimi = {"ms a frame": "frame_ms_median"}
        yield Contest(
            "Mimi, 8 codebooks",
            "PyTorch",
            lambda: self.lamina(mimi, "mimi", "--codebooks", 8),
            self.torch_mimi,
            {"ms a frame": 3.0},
        )
        wavlm = {"seconds": "encoder_s"}
        yield Contest(
            "WavLM-large, 10 s",
            "PyTorch",
            lambda: self.lamina(wavlm, "wavlm-large"),
            self.torch_wavlm,
            {"seconds": 1.3},
        )


def measure(contest: Contest, rounds: int) -> Iterator[dict]:
    pairs = []
    for round_number in range(rounds):  # Each side goes first in turn.
        order = (contest.ours, contest.peer) if round_number % 2 == 0 else (contest.peer, contest.ours)
        results = {side: side() for side in order}
        pairs.append((results[contest.ours], results[contest.peer]))
    for figure, target in contest.targets.items():
        ours, peers = ([pair[side][figure] for pair in pairs] for side in (0, 1))
        ratios = [a / b if figure.endswith("/s") else b / a for a, b in zip(ours, peers, strict=True)]
        medians = {
            "ours": statistics.median(ours),
            "peer": statistics.median(peers),
            "ratio": statistics.median(ratios),
        }
        spread = {"least": min(ratios), "most": max(ratios)}
        rounded = {name: round(value, 2) for name, value in (medians | spread).items()}
        yield {
            "work": contest.name,
            "figure": figure,
            "against": contest.peer_name,
            "target": target,
            "rounds": rounds,
            **rounded,
        }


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
