#!/usr/bin/env python3
"""Prints a Markdown table of a text model's speed by threads, prompt length and streams.

scaling.py [--model MODEL] [--rounds 3] [--only-threads] [FLAGS OF lamina bench]
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ("prefill_tokens_per_s", "decode_tokens_per_s")


class Setting(NamedTuple):
    threads: int
    prompt_tokens: int
    streams: int


def settings(only_threads: bool) -> list[Setting]:
    cores = len(os.sched_getaffinity(0))
    fewer = [1 << power for power in range((cores - 1).bit_length())]
    if only_threads:
        return [Setting(threads, 128, 1) for threads in (*fewer, cores)]
    by_threads = [Setting(threads, 256, 1) for threads in fewer]
    by_prompt = [Setting(cores, tokens, 1) for tokens in (16, 64, 256, 1024, 4096)]
    return by_threads + by_prompt + [Setting(cores, 64, streams) for streams in (2, 4, 8, 16)]


def bench(command: list[str], setting: Setting) -> dict[str, float]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in setting._asdict().items()]
    return json.loads(subprocess.check_output([*command, *flags, "--repeats=1", "--json"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="qwen3-1.7b")
    parser.add_argument("--lamina", default=str(ROOT / "build/bin/lamina"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only-threads", action="store_true", help="one short prompt and one stream")
    args, flags = parser.parse_known_args()
    command = [args.lamina, "bench", args.model, *flags]
    # Whole rounds, so that a slow minute touches every row and not one.
    rounds = [{setting: bench(command, setting) for setting in settings(args.only_threads)} for _ in range(args.rounds)]
    print("| Threads | Prompt | Streams | Prefill tokens/s | Decode tokens/s |\n|---|---|---|---|---|")
    for setting in settings(args.only_threads):
        medians = [f"{statistics.median(run[setting][name] for run in rounds):.1f}" for name in FIGURES]
        print("|", " | ".join([*map(str, setting), *medians]), "|")


if __name__ == "__main__":
    main()
