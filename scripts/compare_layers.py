#!/usr/bin/env python3
"""Compares two runs of a microbenchmark as a Markdown table, and draws their roofline.

    bench_layers --benchmark_out=before.json
    bench_layers --benchmark_out=after.json
    compare_layers.py before.json after.json [--roofline roofline.svg]

With --benchmark_repetitions, a case's median is taken. The roofline needs matplotlib.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

Case = dict[str, float]
Run = dict[str, Case]
MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}
SHARES = {"of_bandwidth": "bandwidth", "of_fma_peak": "FMA peak", "of_integer_peak": "integer peak"}


def read_run(path: Path) -> Run:
    repeats: dict[str, list[Case]] = defaultdict(list)
    for entry in json.loads(path.read_bytes())["benchmarks"]:
        name = entry["run_name"].split("/iterations:")[0]
        if entry.get("error_occurred"):
            print(f"{path}: {name} failed: {entry['error_message']}", file=sys.stderr)
        elif entry.get("aggregate_name", "median") == "median":
            counters = {key: entry[key] for key in ("GB/s", "GFLOP/s", "of_bandwidth")}
            counters |= {key: entry[key] for key in SHARES if key in entry}
            repeats[name].append(counters | {"us": entry["real_time"] * MICROSECONDS[entry["time_unit"]]})
    if not repeats:
        raise ValueError("no case in it ran")
    return {
        name: {key: statistics.median(case[key] for case in cases) for key in cases[0]}
        for name, cases in repeats.items()
    }


def nearest_limit(case: Case) -> str:
    """Integer kernels are not bound by the FMA peak."""
    keys = [key for key in SHARES if key in case and not (key == "of_fma_peak" and "of_integer_peak" in case)]
    key = max(keys, key=case.__getitem__)
    return f"{case[key]:.0%} of the {SHARES[key]}"


def print_table(before: Run, after: Run) -> None:
    print("| Case | Before, us | After, us | Times as fast | After, at its nearest limit |\n|---|---|---|---|---|")
    for name in before | after:
        times = [f"{run[name]['us']:.1f}" if name in run else "" for run in (before, after)]
        ratio = f"{before[name]['us'] / after[name]['us']:.2f}" if all(times) else ""
        print("|", " | ".join([name, *times, ratio, nearest_limit(after[name]) if name in after else ""]), "|")


def limit_of(run: Run, rate: str, share: str) -> float | None:
    measured = [case[rate] / case[share] for case in run.values() if case.get(share)]
    return statistics.median(measured) if measured else None


def draw_roofline(before: Run, after: Run, path: Path) -> None:
    """The roofs are the later run's. A line joins the two points of a case."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    points = [
        {name: (case["GFLOP/s"] / case["GB/s"], case["GFLOP/s"]) for name, case in run.items() if case["GFLOP/s"] > 0}
        for run in (before, after)
    ]
    for name in points[0].keys() & points[1].keys():
        axes.plot(*zip(points[0][name], points[1][name], strict=True), color="#a9b4c2", linewidth=0.7)
    for label, colour, run in zip(("before", "after"), ("#a9b4c2", "#3b7dd8"), points, strict=True):
        axes.plot(
            [x for x, _ in run.values()], [y for _, y in run.values()], "o", color=colour, label=label, markersize=4
        )
    for name, point in points[1].items() if len(points[1]) <= 24 else ():
        axes.annotate(name, point, xytext=(4, -8), textcoords="offset points", fontsize=6, parse_math=False)

    bandwidth = limit_of(after, "GB/s", "of_bandwidth")
    peaks = {name: peak for key, name in list(SHARES.items())[1:] if (peak := limit_of(after, "GFLOP/s", key))}
    reach = [1.0, *(x for run in points for x, _ in run.values()), *(peak / bandwidth for peak in peaks.values())]
    left, right = min(reach) / 2, max(reach) * 2
    ridge = max(peaks.values()) / bandwidth if peaks else right
    axes.plot([left, ridge], [left * bandwidth, ridge * bandwidth], "k", label=f"bandwidth, {bandwidth:.0f} GB/s")
    for name, peak in peaks.items():
        axes.plot([peak / bandwidth, right], [peak, peak], label=f"{name}, {peak:.0f} GOP/s")
    axes.set(xscale="log", yscale="log", xlabel="operations a byte", ylabel="GOP/s")
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--roofline", type=Path, help="the picture to write: .svg, .png or .pdf")
    args = parser.parse_args()
    runs = []
    for path in (args.before, args.after):
        try:
            runs.append(read_run(path))
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path} is not the JSON output of a microbenchmark of layers: {type(error).__name__}: {error}")
    print_table(*runs)
    if args.roofline:
        draw_roofline(*runs, args.roofline)


if __name__ == "__main__":
    main()
