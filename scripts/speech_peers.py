"""The speech models and a text encoder in PyTorch, ONNX Runtime and CTranslate2, for peers.py."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import MimiConfig, MimiModel, WavLMConfig, WavLMModel, WhisperFeatureExtractor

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


def onnx_seconds(path: Path | str, inputs: dict[str, np.ndarray], threads: int, repeats: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return median_seconds(lambda: session.run(None, inputs), repeats)


def onnx_wavlm_seconds(threads: int, scratch: Path, int8: bool) -> float:
    return onnx_seconds(
        onnx_wavlm(scratch, int8), {"waveform": (torch.randn(1, CLIP_SAMPLES) / 10).numpy()}, threads, 3
    )


def onnx_minilm_seconds(threads: int, int8: bool, shape: tuple[int, int], repeats: int) -> float:
    """`shape` is the texts and the tokens of each. Their lengths are equal, so the peer loses nothing to padding."""
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx" if int8 else "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 30000, shape)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return onnx_seconds(path, inputs, threads, repeats)


def ctranslate2_whisper_seconds(name: str, threads: int, scratch: Path, tokens: int, repeats: int) -> float:
    """A window of noise from its samples on, at int8, and then `tokens` greedy steps."""
    folder = scratch / "whisper-int8"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(name).convert(str(folder), quantization="int8")
    torch.set_num_threads(threads)
    model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=threads)
    extractor, samples = WhisperFeatureExtractor.from_pretrained(name), np.random.default_rng(0).uniform(-1, 1, 480000)
    prompt, end = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"], 50257

    def transcribe() -> None:
        features = ctranslate2.StorageView.from_array(
            extractor(samples, sampling_rate=16000, return_tensors="np").input_features
        )
        result = model.generate(features, [prompt], beam_size=1, max_length=2 * tokens, suppress_tokens=[end])
        if (written := len(result[0].sequences_ids[0])) != tokens:
            raise RuntimeError(f"CTranslate2 wrote {written} tokens, not {tokens}")

    return median_seconds(transcribe, repeats)
