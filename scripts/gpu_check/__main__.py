"""Builds lamina for the GPU of this machine, and runs the tests, the benchmarks and compute-sanitizer.

It needs nvcc, CMake and Ninja, and no network. A step that fails does not stop the others.
Exit status: 0, 1 if a step failed or could not run, 2 for bad usage. See docs/gpu-check.md.
"""

import argparse
import fnmatch
import os
import signal
import sys
import tempfile
from pathlib import Path

from . import ROOT, plan, programs, report
from .runner import SWITCHES, Runner, Step


def existing_folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return Path(name).resolve()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gpu-check", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    folder = {"type": lambda name: Path(name).resolve(), "metavar": "FOLDER"}
    given = {"type": existing_folder, "metavar": "FOLDER"}
    patterns = {"type": lambda text: text.split(","), "action": "extend", "default": [], "metavar": "PATTERNS"}
    add("logs", nargs="?", type=folder["type"], metavar="LOG_FOLDER", help="by default logs/ in the build folder")
    add("--archive", **folder, help="where gpu-check.tar.gz goes; by default beside the logs")
    add("--stage", action="append", choices=plan.STAGES, help="may be repeated; all by default")
    add("--only", **patterns, help="the steps to run, such as 'tests,glm-*'")
    add("--skip", **patterns, help="the steps to leave out")
    add("--list", action="store_true", help="prints the chosen steps and runs nothing")
    add("--seconds", type=float, default=530, help="the limit of the whole run; 530 by default")
    add("--no-overlap", action="store_true", help="turns off overlapped launches")
    add("--no-graphs", action="store_true", help="turns off graphs")
    add("--no-reruns", action="store_true", help="does not run a failed step again with each of those off")
    add("--bin", **given, help="takes the programs that are there, and builds only the others")
    add("--build", **folder, help="the build folder; build-gpu-check by default")
    add("--headers", **given, help="takes the header libraries from a folder that --pack made")
    add("--pack", **folder, help="copies the header libraries into a folder, and runs nothing")
    add("--rehearse", action="store_true", help="needs no GPU: the emulator, tiny sizes and PyTorch on the CPU")
    return parser


def choose(steps: list[Step], args: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Step]:
    def matching(patterns: list[str]) -> set[str]:
        found = {pattern: fnmatch.filter([step.name for step in steps], pattern) for pattern in patterns}
        if idle := [pattern for pattern, names in found.items() if not names]:
            parser.error(f"no step matches {idle[0]}; --list names them")
        return set().union(*found.values())

    names = matching(args.only or ["*"]) - matching(args.skip)
    chosen = [step for step in steps if step.name in names and step.stage in (args.stage or plan.STAGES)]
    return chosen or parser.error("--stage, --only and --skip leave no step")


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    if args.pack:
        return programs.pack(args.pack)
    if not 0 < args.seconds < float("inf"):
        parser.error("--seconds must be a positive number")
    build = args.build or ROOT / ("build-gpu-rehearsal" if args.rehearse else "build-gpu-check")
    builder = programs.Builder(build, args.bin, args.headers, args.rehearse)
    steps = choose(plan.steps(builder.path, args.rehearse), args, parser)
    if args.list:
        for step in steps:
            print(f"{step.stage:11} {step.name:26} {step.limit:4.0f} s{'  timed' * step.timed}")
        return 0
    if not args.rehearse and not programs.architectures():
        sys.exit("nvidia-smi shows no GPU; set CUDAARCHS to build all the same, or use --rehearse")
    logs = args.logs or build / "logs"
    for folder in (build, logs, args.archive or logs):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            sys.exit(f"cannot make the folder {folder}: {error.strerror}")

    os.environ.update({variable: "0" for name, variable in SWITCHES.items() if vars(args)[name.replace("-", "_")]})
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(build / "inductor"))
    # A step that is killed cannot remove its own checkpoints.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ.update(TMPDIR=scratch, PYTHONUNBUFFERED="1", PYTHONDONTWRITEBYTECODE="1")
        runner = Runner(logs, args.seconds)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: runner.stop())
        runner.prepare(steps)
        runner.missing = builder.provide({name for step in steps for name in step.needs}, runner)
        runner.run(steps)
        if not args.no_reruns:
            runner.run(runner.reruns())

    machine = "A rehearsal: no figure here means anything." if args.rehearse else programs.describe_machine()
    summary = report.summary(machine, runner.jobs)
    archive = report.write_archive(args.archive or logs, logs, summary, runner.jobs)
    print(f"\n{summary}\nlogs: {logs}\narchive: {archive}")
    return int(not all(job.passed for job in runner.jobs))


if __name__ == "__main__":
    sys.exit(main())
