"""What makes float32 on a CPU faster, without changing any result beyond rounding."""

import torch
from torch import Tensor, nn

FEW_ROWS = 320
KERNEL_WIDTH = 16


class WeightFirstLinear(nn.Linear):
    """BLAS repacks the right-hand matrix on every call. With few rows, the input is far cheaper to repack."""

    def forward(self, input: Tensor) -> Tensor:
        rows = input.flatten(0, -2)
        if len(rows) > FEW_ROWS:
            return super().forward(input)
        count = len(rows)
        if count % KERNEL_WIDTH > KERNEL_WIDTH // 2:  # a full tile costs less than most of one
            rows = nn.functional.pad(rows, (0, 0, 0, -count % KERNEL_WIDTH))
        output = (self.weight @ rows.T).T[:count].contiguous().unflatten(0, input.shape[:-1])
        return output if self.bias is None else output + self.bias


def has_fast_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, several times slower than float32."""
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def tune(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Linear and module.weight.dtype == torch.float32:
            module.__class__ = WeightFirstLinear


def widened(model: nn.Module) -> nn.Module:
    """To float32. Converting straight from the mapped file would hold all of it in memory until the end."""
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    return model.float()
