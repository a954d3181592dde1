#!/usr/bin/env python3
"""Records each module's output from a PyTorch model, as `lamina forward --trace` does, for `lamina diff`.

torch_trace.py MODEL INPUTS.safetensors TRACE.safetensors       a transformers language model, in float32
with record(model, "trace.safetensors"): model(x)               any other model, from Python
"""

import contextlib
import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file


@contextlib.contextmanager
def record(model: torch.nn.Module, path: str | Path) -> Iterator[None]:
    """Outputs become [rows, channels], and a module that runs again adds rows. The batch must be of one."""
    outputs: dict[str, list[torch.Tensor]] = {}

    def keep(name: str, module: torch.nn.Module, _inputs: object, output: object) -> None:
        value = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(value, torch.Tensor) or not value.is_floating_point() or value.dim() < 2:
            return
        if isinstance(module, torch.nn.Conv1d | torch.nn.ConvTranspose1d | torch.nn.GroupNorm):
            value = value.transpose(-1, -2)
        rows = value[0].flatten(1) if value.dim() > 2 else value
        outputs.setdefault(name, []).append(rows.detach().float().clone())

    hooks = [
        module.register_forward_hook(functools.partial(keep, name)) for name, module in model.named_modules() if name
    ]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
    tensors = {
        name: torch.cat(parts).contiguous()
        for name, parts in outputs.items()
        if len({part.shape[1] for part in parts}) == 1
    }
    save_file(
        tensors, path, {"lamina_format": "trace", "lamina_format_version": "1", "order": json.dumps(list(tensors))}
    )


def main() -> None:
    from transformers import AutoModelForCausalLM

    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32).eval()
    with torch.no_grad(), record(model, sys.argv[3]):
        model(load_file(sys.argv[2])["input_ids"].reshape(1, -1))


if __name__ == "__main__":
    main()
