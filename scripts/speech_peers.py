"""The speech models in PyTorch and ONNX Runtime, on random weights at the published sizes, for peers.py."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import MimiConfig, MimiModel, WavLMConfig, WavLMModel

CLIP_SAMPLES = 160000


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one call that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def torch_mimi_seconds(threads: int) -> float:
    torch.set_num_threads(threads)
    model, frame = MimiModel(MimiConfig()).eval(), torch.randn(1, 1, 1920) / 10
    with torch.inference_mode():
        return median_seconds(lambda: model.decode(model.encode(frame, num_quantizers=8).audio_codes), 30)


def onnx_wavlm(scratch: Path, int8: bool) -> Path:
    """At int8 the products are quantised, and the convolutions, which that would slow down, are not."""
    path = scratch / f"wavlm-{'int8' if int8 else 'float32'}.onnx"
    if not path.exists() and int8:
        quantize_dynamic(onnx_wavlm(scratch, False), path, op_types_to_quantize=["MatMul"], weight_type=QuantType.QInt8)
    elif not path.exists():
        sizes = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
        model = WavLMModel(WavLMConfig(**sizes, feat_extract_norm="layer", do_stable_layer_norm=True)).eval()
        torch.onnx.export(model, (torch.randn(1, CLIP_SAMPLES),), path, input_names=["waveform"], dynamo=False)
    return path


def onnx_wavlm_seconds(threads: int, scratch: Path, int8: bool) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_wavlm(scratch, int8), options, providers=["CPUExecutionProvider"])
    clip = {"waveform": (torch.randn(1, CLIP_SAMPLES) / 10).numpy()}
    return median_seconds(lambda: session.run(None, clip), 3)
