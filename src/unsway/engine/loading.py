"""Load a model onto the best device, and prove that the engine reproduces it before using it."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils import cached_file

from unsway.engine import cpu, processes
from unsway.engine.attention import IMPLEMENTATION, TreeLayout
from unsway.engine.chat import Chat
from unsway.engine.network import Network
from unsway.engine.tree import PrefixTree, Tokens
from unsway.errors import InputError
from unsway.progress import say
from unsway.settings import ModelSettings

GB = 10**9
CPU_MEMORY_GB = 1.5
PROBE_TOKENS = 8


def load(settings: ModelSettings) -> tuple[Network, Chat]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("bitsandbytes").setLevel(
        logging.ERROR
    )  # PEFT imports it, and it warns of kernels unused
    device = processes.join(settings.device).device
    device = torch.device("cpu") if settings.device == "cpu" else device
    chat = load_chat(settings)
    with _loading(settings.model):
        config = AutoConfig.from_pretrained(settings.model, revision=settings.revision)
        if settings.dtype != "auto":
            dtype = getattr(torch, settings.dtype)
        else:  # a CPU has the memory to leave float32 weights as they are
            dtype = (
                config.dtype if device.type == "cpu" and config.dtype == torch.float32 else best_dtype(device)
            )
        check_fit(settings.model, config, dtype, device)
        model = _read(settings, config, dtype, device)
    named = model.generation_config.eos_token_id
    stops = {chat.tokenizer.eos_token_id, chat.end_of_turn, *(named if isinstance(named, list) else [named])}
    network = adopt(model, [token for token in stops if token is not None], settings.memory_gb)
    network.graphs = (settings.cuda_graphs or settings.compile) and device.type == "cuda"
    network.fuses = settings.compile
    return network, chat


def _read(settings: ModelSettings, config: Any, dtype: torch.dtype, device: torch.device) -> Any:
    read = partial(
        AutoModelForCausalLM.from_pretrained,
        settings.model,
        revision=settings.revision,
        device_map=device,
        use_kernels=False,  # or a GPU would fetch layers from the hub, chosen for inference and untested here
    )
    stored = None if getattr(config, "quantization_config", None) else config.dtype
    if (device.type, stored, dtype) == ("cpu", torch.bfloat16, torch.float32):
        model = read(dtype=stored)
        if all(buffer.dtype != stored for buffer in model.buffers()):  # or a constant has been rounded
            return cpu.widened(model)
    return read(dtype=dtype)


def load_chat(settings: ModelSettings) -> Chat:
    with _loading(settings.model):
        return Chat(AutoTokenizer.from_pretrained(settings.model, revision=settings.revision))


def revision_of(settings: ModelSettings) -> str:
    """The hub commit, or for a folder a digest of its weights."""
    if not (folder := Path(settings.model)).is_dir():
        with _loading(settings.model):
            return Path(cached_file(settings.model, "config.json", revision=settings.revision)).parent.name
    return digest(folder)


def digest(folder: Path) -> str:
    """Of the first and last megabyte of each file of weights."""
    digest = hashlib.sha256()
    for file in sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        with file.open("rb") as weights:
            digest.update(weights.read(2**20))
            weights.seek(max(0, file.stat().st_size - 2**20))
            digest.update(weights.read())
    return digest.hexdigest()[:16]


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"cannot load the model {name!r}: {str(error).strip().splitlines()[0]} "
            "(Give a hub name or a folder. A gated model needs `hf auth login`.)"
        ) from error


def adopt(model: Any, stop_tokens: list[int], memory_gb: float | None = None) -> Network:
    """Put a transformers model under the engine."""
    model.eval().requires_grad_(False)
    model.generation_config = GenerationConfig()
    if model.supports_gradient_checkpointing:
        model.activation_checkpointing_enable()
        model.disable_input_require_grads()  # or the backward pass would run through the frozen layers
    if model.device.type == "cpu":
        cpu.tune(model)
    if memory_gb is None:
        memory_gb = CPU_MEMORY_GB if model.device.type == "cpu" else 0.4 * _free_bytes(model.device) / GB
    network = Network(model, stop_tokens, int(memory_gb * GB))
    _choose_layout(network)
    return network


@torch.no_grad()
def _choose_layout(network: Network) -> None:
    """Use trees if a small one gives the plain model's output, and one sequence at a time if not."""
    model, name = network.model, network.config.model_type
    first = min(1000, network.config.vocab_size // 2)  # ordinary words: untrained tokens magnify rounding
    probe, outputs = tuple(range(first, first + PROBE_TOKENS)), []
    with network.body.register_forward_hook(
        lambda _, __, output: outputs.append(output.last_hidden_state[0])
    ):
        logits = model(input_ids=torch.tensor([probe], device=network.device), use_cache=False).logits[0]
    if not outputs or not _close(network.head.logits(outputs[0]), logits):
        raise InputError(f"{name} models are not supported: they compute their logits in an unknown way.")

    plain = model.config._attn_implementation
    network.shares_prefixes = _tree_reproduces(network, probe, outputs[0])
    if not network.shares_prefixes:
        say(f"{name} models cannot share prefixes, so this one runs a sequence at a time, which is slower.")
        model.set_attn_implementation(plain)


def _tree_reproduces(network: Network, probe: Tokens, hidden: torch.Tensor) -> bool:
    kinds = set(getattr(network.config, "layer_types", None) or ())
    if kinds - {"full_attention", "sliding_attention"}:
        return False
    tree = PrefixTree()
    tree.add((*probe[:2], probe[-1]))
    nodes = tree.add(probe)
    layout = TreeLayout(tree, 0, {}, True, network.device)
    tokens, positions = torch.tensor([tree.tokens, tree.positions], device=network.device)
    try:
        network.model.set_attn_implementation(IMPLEMENTATION)
        ours = network.forward(tokens, positions, layout)
    except TypeError, ValueError, AttributeError, RuntimeError:
        return False  # models that do not route attention through transformers' interface fail in many ways
    # The probe is too short to show a window that the model applies by its mask alone.
    windowed = getattr(network.config, "sliding_window", None) and kinds != {"full_attention"}
    if windowed and not any(layout.windows):
        return False
    return len(layout.states) == len(network.layers) > 0 and _close(ours[nodes], hidden)


def _close(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """In bfloat16 a token or two can stray by rounding alone. A wrong layout moves most of them."""
    errors = (ours.float() - theirs.float()).norm(dim=-1) / theirs.float().norm(dim=-1).clamp(min=1e-30)
    return bool(errors.max() <= 1e-3 if theirs.dtype == torch.float32 else errors.median() <= 0.1)


def best_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "mps" or (device.type == "cpu" and cpu.has_fast_bfloat16())
    return torch.bfloat16 if native else torch.float32


def _free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def check_fit(name: str, config: Any, dtype: torch.dtype, device: torch.device) -> None:
    if getattr(config, "quantization_config", None):
        return
    with torch.device("meta"):
        needed = AutoModelForCausalLM.from_config(config).num_parameters() * dtype.itemsize
    if needed > (free := _free_bytes(device)):
        raise InputError(
            f"{name} needs {needed / GB:.1f} GB in {dtype}, but {device} has {free / GB:.1f} GB free. "
            "Use a smaller or quantised model" + (", or --set dtype=bfloat16." if dtype.itemsize > 2 else ".")
        )
