"""LoRA through PEFT: attach a fresh adapter or a saved one, and save what plain PEFT loads."""

from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from unsway.engine.frozen import FrozenLayers
from unsway.engine.network import Network
from unsway.errors import InputError

ATTENTION = ("q_proj", "k_proj", "v_proj", "qkv_proj", "o_proj")


def attach(
    network: Network, rank: int, alpha: float, top_share: float, seed: int, names: tuple[str, ...] = ATTENTION
) -> None:
    """Adapt the projections called `names` (or else every linear layer) in the top share of the layers."""
    first = min(round(len(network.layers) * (1 - top_share)), max(0, len(network.layers) - 1))
    inside = {module for layer in network.layers[first:] or [network.body] for module in layer.modules()}
    linear = [
        path
        for path, module in network.model.named_modules()
        if module in inside and isinstance(module, nn.Linear | Conv1D)
    ]
    named = [path for path in linear if path.rpartition(".")[2] in names]
    targets = named or [path for path in linear if not path.endswith(".out_proj")]  # PEFT bars Mamba's
    config = LoraConfig(
        r=rank, lora_alpha=alpha, lora_dropout=0.0, target_modules=targets, task_type="CAUSAL_LM"
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network.adapter = get_peft_model(network.model, config).eval()
    _switch_on(network)
    network.frozen = FrozenLayers(network.layers[:first], network.memory_bytes // 6)


def locate(folder: Path) -> Path:
    """`folder` is an adapter, a checkpoint, or a run that kept an adapter."""
    folder = folder / "adapter" if (folder / "adapter").is_dir() else folder
    if not (folder / "adapter_config.json").is_file():
        raise InputError(f"{folder} holds no adapter: there is no adapter_config.json in it.")
    return folder


def load(network: Network, folder: Path) -> None:
    folder = locate(folder)
    try:
        network.adapter = PeftModel.from_pretrained(network.model, str(folder)).eval()
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"the adapter in {folder} does not fit this model. Was it trained on another?"
        ) from error
    _switch_on(network)


def _switch_on(network: Network) -> None:
    network.adapted = True
    network.model.disable_input_require_grads()  # PEFT turns this on again


def save(network: Network, folder: Path) -> None:
    network.adapter.save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # PEFT's blank model card


def parameters(network: Network) -> dict[str, nn.Parameter]:
    return {name: p for name, p in network.model.named_parameters() if "lora_" in name}


def weights(network: Network) -> dict[str, Tensor]:
    return {name: p.detach().cpu().clone() for name, p in parameters(network).items()}


def set_weights(network: Network, values: dict[str, Tensor]) -> None:
    for name, parameter in parameters(network).items():
        parameter.data.copy_(values[name])
