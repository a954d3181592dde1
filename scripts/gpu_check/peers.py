"""Times one of PyTorch's counterparts of lamina's kernels and models, by events around the replays of a graph."""

import argparse
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable

import random_checkpoint
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from . import CASES, wait_for_turn

Work = Callable[[], object]

# Rows, query heads, key heads, head size, and whether it is causal.
ATTENTION_SHAPES = [(2048, 32, 2, 128, True), (2048, 16, 8, 128, True), (8192, 32, 2, 128, True)]
ATTENTION_SHAPES += [(500, 16, 16, 64, False)]
INT4_SHAPES = [(4096, 4608), (4096, 4096), (4096, 27392), (13696, 4096)]
INT4_ROWS = (1, 8, 16, 32, 64)
GROUP = 128


class Bench:
    """On the GPU; or for a rehearsal on the CPU, with no graphs."""

    def __init__(self, rehearse: bool) -> None:
        self.rehearse = rehearse
        self.device = torch.device("cpu" if rehearse else "cuda")
        self.errors: list[str] = []

    def random(self, *shape: int, dtype: torch.dtype) -> torch.Tensor:
        return torch.randn(shape, dtype=dtype, device=self.device)

    def copies(self, size: int) -> range:
        """Enough copies of `size` bytes that none is still in the L2 cache when its turn comes again."""
        return range(2 if self.rehearse else (1 << 28) // size + 2)

    def record(self, work: Work) -> Work:
        """Runs `work` three times, so that compiling and tuning are over, and returns its replay."""
        if self.rehearse:
            work()
            return work
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                work()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            work()
        return graph.replay

    def seconds(self, work: Work) -> float:
        if self.rehearse:
            begin = time.perf_counter()
            work()
            return time.perf_counter() - begin
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    def median_seconds(self, work: Work) -> float:
        return statistics.median(self.seconds(work) for _ in range(11))

    def seconds_each(self, calls: list[Work]) -> float:
        """NaN if PyTorch refuses the calls, so that the rest of a table is still measured."""
        calls = 4 * calls  # So that the graph's own launch hardly counts.

        def work() -> None:
            for call in calls:
                call()

        try:
            return self.median_seconds(self.record(work)) / len(calls)
        except RuntimeError as error:
            self.errors.append(str(error).partition("\n")[0])
            return float("nan")


def attention(bench: Bench) -> None:
    backends = {"flash": SDPBackend.FLASH_ATTENTION}
    backends |= {"math": SDPBackend.MATH} if bench.rehearse else {"cuDNN": SDPBackend.CUDNN_ATTENTION}
    wait_for_turn()
    print("rows heads kv size causal" + "".join(f" | {name:>5} us TFLOP/s" for name in backends))
    for rows, heads, kv_heads, size, causal in ATTENTION_SHAPES:
        rows //= 64 if bench.rehearse else 1
        counts = (heads, kv_heads, kv_heads)
        inputs = [
            [bench.random(1, rows, count, size, dtype=torch.float16).transpose(1, 2) for count in counts]
            for _ in bench.copies(2 * rows * sum(counts) * size)
        ]
        attend = functools.partial(scaled_dot_product_attention, is_causal=causal, enable_gqa=heads != kv_heads)
        operations = (2 if causal else 4) * rows * rows * heads * size
        line = f"{rows:4} {heads:5} {kv_heads:2} {size:4} {'yes' if causal else 'no':>6}"
        for backend in backends.values():
            with sdpa_kernel(backend):
                seconds = bench.seconds_each([functools.partial(attend, *three) for three in inputs])
            line += f" | {1e6 * seconds:8.1f} {operations / seconds / 1e12:7.0f}"
        print(line)


def int4(bench: Bench) -> None:
    def weights(width: int, outputs: int) -> tuple[torch.Tensor, int, torch.Tensor]:
        if bench.rehearse:
            codes = torch._convert_weight_to_int4pack_for_cpu(torch.randint(16, (outputs, width), dtype=torch.int32), 8)
        else:
            pairs = torch.randint(256, (outputs, width // 2), dtype=torch.uint8, device=bench.device)
            codes = torch._convert_weight_to_int4pack(pairs, 8)
        return codes, GROUP, 0.01 * bench.random(width // GROUP, outputs, 2, dtype=torch.bfloat16)

    multiply = torch._weight_int4pack_mm_for_cpu if bench.rehearse else torch._weight_int4pack_mm
    wait_for_turn()
    print("   in    out | us for rows: " + ", ".join(map(str, INT4_ROWS)))
    for width, outputs in [(256, 64)] if bench.rehearse else INT4_SHAPES:
        matrices = [weights(width, outputs) for _ in bench.copies(width * outputs // 2)]
        inputs = [bench.random(rows, width, dtype=torch.bfloat16) for rows in INT4_ROWS]
        times = [bench.seconds_each([functools.partial(multiply, x, *each) for each in matrices]) for x in inputs]
        print(f"{width:5} {outputs:6} |" + "".join(f"{1e6 * seconds:8.1f}" for seconds in times))


class Qwen3:
    """Qwen3-1.7B on random BF16 weights, with a static cache that holds a random prompt."""

    def __init__(self, bench: Bench, prompt_tokens: int, new_tokens: int) -> None:
        from transformers import AutoConfig, AutoModelForCausalLM, StaticCache  # The other peers run without it.

        tiny = json.loads((CASES / "qwen3/config.json").read_text())
        config = AutoConfig.for_model(**(tiny if bench.rehearse else random_checkpoint.published_config("qwen3")))
        with bench.device:
            self.model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, attn_implementation="sdpa")
        self.model.eval()
        self.cache = StaticCache(config, max_cache_len=prompt_tokens + new_tokens)
        self.prompt = torch.randint(config.vocab_size, (1, prompt_tokens), device=bench.device)
        self.token = self.next_token(self.prompt)  # A cache must be allocated outside compiled code.

    def next_token(self, ids: torch.Tensor, mask: dict[str, None] | None = None) -> torch.Tensor:
        output = self.model(ids, attention_mask=mask, past_key_values=self.cache, use_cache=True, logits_to_keep=1)
        return output.logits.argmax(-1)

    def rewind(self, position: int) -> None:
        for layer in self.cache.layers:
            layer.cumulative_length.fill_(position)


def decode(bench: Bench) -> None:
    prompt_tokens, steps = 32, 4 if bench.rehearse else 256
    qwen3 = Qwen3(bench, prompt_tokens, steps)
    compiled = torch.compile(qwen3.next_token, dynamic=False)
    step = bench.record(lambda: qwen3.token.copy_(compiled(qwen3.token)))

    def generate() -> None:
        qwen3.rewind(prompt_tokens)
        for _ in range(steps):
            step()

    wait_for_turn()
    seconds = statistics.median(bench.seconds(generate) for _ in range(3))
    print(f"{steps} tokens after {prompt_tokens}: {steps / seconds:.1f} tokens/s")


def prompt(bench: Bench) -> None:
    tokens = 16 if bench.rehearse else 2048
    qwen3 = Qwen3(bench, tokens, 0)

    @torch.compile(dynamic=False)
    def from_the_start() -> torch.Tensor:
        qwen3.rewind(0)
        # While it is compiled, transformers would build a mask, and so lose the flash kernels. None means causal.
        return qwen3.next_token(qwen3.prompt, {"full_attention": None})

    replay = bench.record(from_the_start)
    wait_for_turn()
    seconds = bench.median_seconds(replay)
    print(f"a prompt of {tokens}: {1e3 * seconds:.2f} ms, {tokens / seconds:.0f} tokens/s")


@torch.no_grad()
def main() -> int:
    peers = {peer.__name__: peer for peer in (attention, int4, decode, prompt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes on the CPU")
    args = parser.parse_args()
    bench = Bench(args.rehearse)
    peers[args.peer](bench)
    for error in dict.fromkeys(bench.errors):
        print(f"error: {error}")
    return int(bool(bench.errors))


if __name__ == "__main__":
    sys.exit(main())
