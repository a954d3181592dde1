"""The checks of compiled kernels find what they are meant to."""

import subprocess
import sys
from pathlib import Path

import pytest

WAIT = "griddepcontrol.wait;"
STORE = "st.global.f32 [%rd1], %f1;"


def inspect(tmp_path, check, code):
    (tmp_path / "code").write_text(code)
    command = [sys.executable, Path(__file__).with_name("inspect_kernels.py"), check, tmp_path / "code"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.returncode == ("FAILED" in done.stdout)
    return done.stdout


def overlap(tmp_path, *lines):
    def kernel(name, body):
        return f".visible .entry {name}(\n.param .u64 p\n)\n.maxntid 256, 1, 1\n{{\n" + "\n".join(body) + "\nret;\n}\n"

    return inspect(tmp_path, "overlap", kernel("sound", [WAIT, STORE]) + kernel("tested", lines))


@pytest.mark.parametrize(
    "write",
    [
        STORE,
        "st.v2.f32 [%rd1], {%f1, %f2};",
        "@%p1 st.volatile.u32 [%rd1], %r1;",
        "atom.global.add.u32 %r1, [%rd1], 1;",
        "atom.add.u32 %r1, [%rd1], 1;",
        "{ red.global.add.f32 [%rd1], %f1; }",
        "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], 16;",
        "call.uni helper, (p);",
    ],
)
def test_a_write_must_follow_the_wait(tmp_path, write):
    assert "tested writes before the wait" in overlap(tmp_path, write, WAIT)
    assert "passed" in overlap(tmp_path, WAIT, write)


def test_loads_and_private_writes_may_come_first(tmp_path):
    early = [
        "ld.global.cs.v4.u32 {%r1, %r2, %r3, %r4}, [%rd1];",
        "cp.async.cg.shared.global [%r1], [%rd1], 16, %r2;",
        "cp.async.commit_group;",
        "prefetch.global.L2 [%rd1];",
        "cp.async.bulk.prefetch.L2.global [%rd1], %r1;",
        "st.shared::cta.f32 [%r1], %f1;",
        "atom.shared.add.u32 %r1, [%r2], 1;",
        "st.local.f32 [%rd2], %f1;",
    ]
    assert "passed" in overlap(tmp_path, *early, WAIT, STORE)


def test_every_path_to_a_write_must_wait(tmp_path):
    assert "writes before" in overlap(tmp_path, "@%p1 bra $L__BB0_2;", WAIT, "$L__BB0_2:", STORE)
    assert "writes before" in overlap(tmp_path, f"@%p1 {WAIT}", STORE)
    assert "passed" in overlap(tmp_path, "@%p1 bra $L__BB0_2;", WAIT, STORE, "$L__BB0_2:")
    assert "passed" in overlap(tmp_path, "bra.uni $L2;", "$L1:", STORE, "ret;", "$L2:", WAIT, "bra.uni $L1;")


def test_a_kernel_must_wait_and_keep_its_loads_behind_the_wait(tmp_path):
    assert "tested never waits" in overlap(tmp_path)
    assert "no kernels" in inspect(tmp_path, "overlap", "")
    load = "ld.global.nc.u32 %r1, [%rd7];"
    assert "may pass the wait" in overlap(tmp_path, WAIT, "mov.u64 %rd8, __cudart_i2opi_f;", load)
    assert "passed" in overlap(tmp_path, WAIT, "mov.u64 %rd7, __cudart_i2opi_f;", load)
    assert "passed" in overlap(tmp_path, WAIT, "mov.u64 %rd8, __cudart_i2opi_f;", "add.s64 %rd7, %rd8, %rd2;", load)


@pytest.mark.parametrize(
    "lines",
    [
        ["HMMA.16816.F32 R4, R8", "HMMA.16816.F32.BF16 R4, R8", "LDSM.16.M88.4 R4", "LDGSTS.E.BYPASS.128 [R1]"],
        [
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {",
            "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {",
            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {",
            "cp.async.cg.shared.global [",
        ],
    ],
)
def test_each_tensor_core_instruction_is_demanded(tmp_path, lines):
    assert "passed" in inspect(tmp_path, "tensor-cores", "\n".join(lines))
    for absent in lines:
        assert inspect(tmp_path, "tensor-cores", "\n".join(set(lines) - {absent})).count("there is no") == 1
