"""scripts/compare_layers.py"""

import json
import subprocess
import sys

from program import BIN, ROOT, needs


def compare(*args):
    return subprocess.run([sys.executable, ROOT / "scripts/compare_layers.py", *args], capture_output=True, text=True)


def entry(name, microseconds, **fields):
    counters = {"GB/s": 10.0, "GFLOP/s": 100.0, "of_bandwidth": 0.25, "of_fma_peak": 0.5}
    return {
        "run_name": f"{name}/iterations:40/manual_time",
        "real_time": microseconds,
        "time_unit": "us",
        **counters,
        **fields,
    }


def write(path, *entries):
    path.write_text(json.dumps({"benchmarks": entries}))
    return path


def test_medians_are_compared_and_no_case_is_dropped(tmp_path):
    repeats = [entry("a", time) for time in (30, 90, 20)] + [entry("a", 999, aggregate_name="mean")]
    before = write(tmp_path / "before.json", *repeats, entry("gone", 5))
    failed = {"run_name": "bad", "error_occurred": True, "error_message": "no channels"}
    after = write(
        tmp_path / "after.json", entry("a", 0.01, time_unit="ms", of_integer_peak=0.4), entry("new", 7), failed
    )
    done = compare(before, after, "--roofline", tmp_path / "roofline.svg")
    assert done.stdout.splitlines()[2:] == [
        "| a | 30.0 | 10.0 | 3.00 | 40% of the integer peak |",
        "| gone | 5.0 |  |  |  |",
        "| new |  | 7.0 |  | 50% of the FMA peak |",
    ]
    assert "bad failed: no channels" in done.stderr
    picture = (tmp_path / "roofline.svg").read_text()
    assert all(label in picture for label in ("bandwidth, 40 GB/s", "FMA peak, 200 GOP/s", "integer peak, 250 GOP/s"))


def test_it_reads_what_the_benchmarks_write(tmp_path):
    needs("LAMINA_BENCHMARKS")
    run = tmp_path / "run.json"
    subprocess.run([BIN / "bench_layers", "--benchmark_filter=RMSNorm.*rows:8/", f"--benchmark_out={run}"], check=True)
    assert "| 1.00 |" in compare(run, run).stdout


def test_another_file_is_refused_by_name(tmp_path):
    good = write(tmp_path / "good.json", entry("a", 1))
    for text in ("", "[]", '{"benchmarks": []}', '{"benchmarks": [{"run_name": "a"}]}'):
        (tmp_path / "bad.json").write_text(text)
        done = compare(good, tmp_path / "bad.json")
        assert done.returncode == 1
        assert "bad.json is not the JSON output" in done.stderr
