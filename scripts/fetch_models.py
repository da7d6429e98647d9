"""Gets real models from the Hugging Face hub as ONNX test folders, for `opconform model`.

usage: python3 scripts/fetch_models.py FOLDER [NAME...]

Each folder has model.onnx, and in test_data_set_0 the inputs with ONNX Runtime's outputs for them.
It needs the Python packages torch, transformers, onnx, onnxscript and onnxruntime.
"""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download

Feed = dict[str, Any]

TEXT = (
    "A kernel that is right on random numbers may still be wrong on the numbers that a trained "
    "network gives it, because those are seldom as tame. "
)


def export(module: Any, feed: Feed, outputs: list[str], path: Path) -> None:
    arguments = tuple(torch.from_numpy(array) for array in feed.values())
    torch.onnx.export(
        module.eval(), arguments, path, input_names=list(feed), output_names=outputs, verbose=False
    )


def module_of(network: Any, forward: Callable[..., Any]) -> Any:
    """The exporter takes a module whose arguments and results are plain tensors."""
    module = torch.nn.Module()
    module.network = network
    module.forward = forward
    return module


def resnet18(path: Path) -> Feed:
    network = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-18")
    y, x = np.mgrid[0:224, 0:224]
    rings = np.stack([np.cos(np.hypot(x - 100, y - 120) / width) for width in (3, 7, 11)])
    image = rings + np.random.default_rng(0).normal(0, 0.3, rings.shape)
    feed = {"pixel_values": image[None].astype(np.float32)}
    export(module_of(network, lambda pixels: network(pixels).logits), feed, ["logits"], path)
    return feed


def minilm(file: str, path: Path) -> Feed:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return dict(tokenizer(TEXT * 4, padding="max_length", max_length=128, return_tensors="np"))


def whisper_encoder(path: Path) -> Feed:
    shutil.copyfile(hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model.onnx"), path)
    seconds = np.arange(30 * 16000) / 16000
    sound = np.sin(2 * np.pi * 220 * seconds * (1 + seconds / 10)) * np.sin(3 * seconds) ** 2
    sound += np.random.default_rng(0).normal(0, 0.01, sound.shape)
    features = transformers.WhisperFeatureExtractor()
    return dict(features(sound, sampling_rate=16000, return_tensors="np"))


def smollm2(path: Path) -> Feed:
    """The second half of a prompt, with the first half in the cache."""
    name = "HuggingFaceTB/SmolLM2-135M"
    network = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    )
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids

    def step(new_tokens: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(new_tokens, past_key_values=cache, use_cache=True).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    with torch.no_grad():
        _, *past = step(tokens[:, :16])
    parts = [f"{i // 2}.{('key', 'value')[i % 2]}" for i in range(len(past))]
    feed = {"input_ids": tokens[:, 16:].numpy()}
    feed |= {f"past.{part}": tensor.numpy() for part, tensor in zip(parts, past, strict=True)}
    export(module_of(network, step), feed, ["logits", *(f"present.{p}" for p in parts)], path)
    return feed


def smollm2_int4(path: Path) -> Feed:
    """Its products become MatMulNBits, with zero points and blocks of 32."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    feed = smollm2(path)
    quantiser = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=False)
    quantiser.process()
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    onnx.save(quantiser.model.model, path)
    return feed


MODELS: dict[str, Callable[[Path], Feed]] = {
    "resnet18": resnet18,
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm-int8": partial(minilm, "onnx/model_quantized.onnx"),
    "smollm2": smollm2,
    "smollm2-int4": smollm2_int4,
    "whisper-encoder": whisper_encoder,
}


def write_test_data(model: Path, feed: Feed) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {each.name: feed[each.name] for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, inputs), strict=True))
    folder = model.parent / "test_data_set_0"
    folder.mkdir(exist_ok=True)
    for role, arrays in (("input", inputs), ("output", outputs)):
        for i, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"{role}_{i}.pb")


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nThe names are {', '.join(MODELS)}.")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    for name in sys.argv[2:] or MODELS:
        path = Path(sys.argv[1], name, "model.onnx")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_test_data(path, MODELS[name](path))
        print(path)


if __name__ == "__main__":
    main()
