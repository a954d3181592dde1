"""Runs steps within their time limits: untimed neighbours together, and timed ones alone."""

import contextlib
import dataclasses
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import READY, ROOT

SWITCHES = {"no-overlap": "LAMINA_CUDA_OVERLAP", "no-graphs": "LAMINA_CUDA_GRAPHS"}
OUT_OF_TIME = "FAILED (time)"


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    stage: str
    limit: float  # In seconds, as is `preparation`.
    command: Sequence[str | Path]
    needs: Sequence[str] = ()  # The programs that it runs.
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    timed: bool = False
    preparation: float = 0  # If not 0, the command starts early, and has this long to reach wait_for_turn().
    on_backend: bool = True  # Whether the switches can matter to it.
    lines: int = 0  # The last lines of its log that hold its figures.


class Job:
    """One run of a step. `result` is None until it has ended."""

    def __init__(self, step: Step, logs: Path) -> None:
        self.step = step
        self.log = logs / f"{step.name}.log"
        self.log.write_text("")
        self.process: subprocess.Popen | None = None
        self.preparing = False
        self.started: float | None = None  # None while it waits for its turn.
        self.seconds = 0.0
        self.result: str | None = None

    @property
    def passed(self) -> bool:
        return self.result == "ok"

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def start(self) -> None:
        self.preparing, self.started = bool(self.step.preparation), time.monotonic()
        with self.log.open("ab") as log:
            try:
                self.process = subprocess.Popen(
                    self.step.command,
                    stdin=subprocess.PIPE if self.preparing else subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    bufsize=0,
                    cwd=ROOT,
                    env=os.environ | self.step.environment,
                    preexec_fn=os.setpgrp,
                )
            except OSError as error:
                self.end(f"not run: {Path(self.step.command[0]).name}: {error.strerror}")

    def take_turn(self) -> None:
        self.started = time.monotonic()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")

    def poll(self) -> None:
        if self.result or not self.process:
            return
        if (status := self.process.poll()) is not None:
            self.end(f"FAILED ({status})" if status else "ok")
        elif self.preparing and READY in self.output():
            self.preparing, self.started = False, None
        elif self.started is not None:
            limit = self.step.preparation if self.preparing else self.step.limit
            if time.monotonic() - self.started > limit:
                self.end(OUT_OF_TIME)

    def end(self, result: str) -> None:
        """Also ends whatever the step has started, which could disturb a later timing."""
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # A hung driver can keep a killed process alive.
                self.process.wait(2)
        if self.started is not None:
            self.seconds = time.monotonic() - self.started
        self.preparing, self.result = False, result
        print(f"{self.step.name}: {result}", flush=True)


class Runner:
    def __init__(self, logs: Path, seconds: float) -> None:
        self.logs = logs
        self.deadline = time.monotonic() + seconds
        self.missing: set[str] = set()  # The programs that could not be built.
        self.jobs: list[Job] = []  # In the order of their turns.
        self._early: dict[str, Job] = {}

    def stop(self) -> None:
        self.deadline = 0.0

    def prepare(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.preparation:
                self._early[step.name] = Job(step, self.logs)
                self._early[step.name].start()

    def run(self, steps: Iterable[Step]) -> list[Job]:
        jobs = [self._early.get(step.name) or Job(step, self.logs) for step in steps]
        self.jobs += jobs
        for job in jobs:
            if not job.result and (absent := self.missing.intersection(job.step.needs)):
                job.end(f"not run: no {', '.join(sorted(absent))}")
        for timed, neighbours in itertools.groupby(jobs, lambda job: job.step.timed):
            for group in [[job] for job in neighbours] if timed else [list(neighbours)]:
                self._finish(group, alone=timed)
        return jobs

    def reruns(self) -> list[Step]:
        """Each failed step with each switch off. A sanitizer that ran out of time is only slow."""
        return [
            dataclasses.replace(step, name=f"{step.name}.{name}", environment=step.environment | {variable: "0"})
            for step, result in ((job.step, job.result) for job in self.jobs)
            if step.on_backend and result.startswith("FAILED") and (step.stage, result) != ("sanitizers", OUT_OF_TIME)
            for name, variable in SWITCHES.items()
            if os.environ.get(variable) != "0"
        ]

    def _finish(self, group: list[Job], alone: bool) -> None:
        while unfinished := [job for job in group if not job.result]:
            out_of_time = time.monotonic() > self.deadline
            disturbed = alone and any(job.preparing for job in self._early.values())
            for job in unfinished:
                if out_of_time:
                    job.end("not run: no time left" if job.started is None else "stopped: no time left")
                elif job.started is None and not disturbed:
                    job.take_turn() if job.process else job.start()
            time.sleep(0.02)
            for job in {*group, *self._early.values()}:
                job.poll()
