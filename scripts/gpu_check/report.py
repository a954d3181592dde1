"""The summary and the archive."""

import json
import os
import re
import tarfile
from pathlib import Path

from . import READY
from .runner import SWITCHES, Job

CHARACTERS = 7600
FIGURES = re.compile(r"tokens_per_s|_ms(?!_p99)|ms_per_frame|encoder_s|share_of_bandwidth|bandwidth_gb|load_s")
COMPLAINT = re.compile(r"error|ERROR|Error|^FAILED|^TEST CASE")


def figures_in(output: str) -> str | None:
    """The main figures of `lamina bench --json`, on one line. Progress may come before them."""
    try:
        figures = json.loads(output[output.index("{") :])
    except ValueError:
        return None
    chosen = {name: value for name, value in figures.items() if FIGURES.search(name) and value is not None}
    return ", ".join(f"{name} {value:.{0 if value >= 1000 else 2}f}" for name, value in chosen.items())


def digest(job: Job) -> str:
    """What the summary shows of a log: its figures, or else its first complaints and its end."""
    output = job.output().rpartition(READY)[2]
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    if job.passed:
        return figures_in(output) or "\n".join(lines[max(0, len(lines) - job.step.lines) :])
    complaints = list(dict.fromkeys(filter(COMPLAINT.search, lines[:-10])))
    return "\n".join(line[:200] for line in complaints[:6] + lines[-10:])


def shorten(texts: list[str], room: int) -> list[str]:
    """Cuts the middle out of the longest texts, until all fit."""
    most = room
    while most > 0 and sum(min(len(text), most) for text in texts) > room:
        most -= 10
    half = max(0, (most - 5) // 2)
    return [text if len(text) <= most else f"{text[:half]} ... {text[-half:]}" if half else "" for text in texts]


def summary(machine: str, jobs: list[Job]) -> str:
    switched = "".join(f"; {name}=0" for name in SWITCHES.values() if os.environ.get(name) == "0")
    title = f"{machine}{switched}\n{sum(job.passed for job in jobs)} of {len(jobs)} steps passed"
    heads = [f"== {job.step.name}: {job.result}, {job.seconds:.0f} s" for job in jobs]
    digests = shorten([digest(job) for job in jobs], CHARACTERS - len(title) - sum(len(head) + 2 for head in heads))
    return "\n".join([title, *(part for pair in zip(heads, digests, strict=True) for part in pair if part)])


def write_archive(folder: Path, logs: Path, text: str, jobs: list[Job]) -> Path:
    """Holds the summary and the logs of this run alone."""
    (logs / "summary.txt").write_text(text + "\n")
    path = folder / "gpu-check.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for file in [logs / "summary.txt", *(job.log for job in jobs)]:
            archive.add(file, f"gpu-check/{file.name}")
    return path
