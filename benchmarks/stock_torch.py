"""The described network in PyTorch, channels last."""

from timing import BURST, REQUEST, time_peer  # isort: skip

import torch
from torch import nn
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")


class Concatenate(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, super().forward(x)], 1)


class LRN(nn.Module):
    """From slices along the channels, which keeps the layout. `nn.LocalResponseNorm` does not."""

    def __init__(self, size: int, alpha: float, beta: float, k: float, towers: int) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k, self.towers = size, alpha, beta, k, towers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        a = x.permute(0, 2, 3, 1).unflatten(-1, (self.towers, -1))
        squares = functional.pad(a * a, (self.size // 2,) * 2)
        total = sum(squares[..., i : i + a.shape[-1]] for i in range(self.size))
        root = torch.rsqrt(self.k + self.alpha * total)
        assert self.beta == 0.75
        return (a * root * root.sqrt()).flatten(-2).permute(0, 3, 1, 2)


class Local(nn.Module):
    def __init__(self, like: torch.Tensor, filters: int) -> None:
        super().__init__()
        _, channels, rows, columns = like.shape
        self.kernel = nn.Parameter(0.04 * torch.randn(rows * columns, 9 * channels, filters))
        self.bias = nn.Parameter(torch.zeros(filters, rows, columns))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.bmm(functional.unfold(x, 3, padding=1).permute(2, 0, 1), self.kernel)
        return y.permute(1, 2, 0).unflatten(-1, x.shape[2:]) + self.bias


def modules(x: torch.Tensor, operations: list[list]) -> list[nn.Module]:
    """`x` is an example input, for its shape."""
    found = []
    for kind, *a in operations:
        if kind == "concatenate":
            module = Concatenate(*modules(x, a[0]))
        elif kind == "norm":
            module = nn.Sequential(nn.BatchNorm2d(x.shape[1]), nn.ReLU(inplace=True))
        elif kind == "conv":
            padding = a[1] // 2 if a[3] == "same" else 0
            module = nn.Conv2d(x.shape[1], *a[:3], padding, groups=a[4], bias=a[5])
        elif kind == "pool":
            pool = nn.MaxPool2d if a[0] == "max" else nn.AvgPool2d
            module = pool(a[1], 2, ceil_mode=a[2] == "same")
        elif kind == "pad":
            module = nn.ZeroPad2d((*a[0][1], *a[0][0]))
        elif kind == "average":
            module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        elif kind == "dense":
            module = nn.Linear(x.shape[1], *a)
        elif kind == "local":
            module = Local(x, *a)
        elif kind == "relu":
            module = nn.ReLU(inplace=True)
        else:
            module = {"dropout": nn.Dropout, "flatten": nn.Flatten, "lrn": LRN}[kind](*a)
        found.append(module)
        x = module(x).detach()
    return found


images = torch.randn(REQUEST["batch"], 3, REQUEST["side"], REQUEST["side"])
model = nn.Sequential(*modules(images[:2], REQUEST["operations"]))
assert sum(p.numel() for p in model.parameters()) == REQUEST["parameters"]
model = model.to(DEVICE, memory_format=torch.channels_last)
images = images.to(DEVICE, memory_format=torch.channels_last)
labels = torch.randint(REQUEST["classes"], (len(images),), device=DEVICE)
optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, nesterov=True, fused=True)
mode = "reduce-overhead" if DEVICE == "cuda" else None  # with CUDA graphs
network = torch.compile(model, mode=mode) if REQUEST.get("compile") else model
half = REQUEST["precision"] != "float32"
precision = torch.autocast(DEVICE, getattr(torch, REQUEST["precision"]) if half else None, half)


def train() -> float:
    for _ in range(BURST):
        optimizer.zero_grad()
        with precision:
            loss = functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
    return loss.item()


def infer() -> torch.Tensor:
    model.eval()
    with torch.no_grad(), precision:
        return network(images).cpu()


time_peer(train, infer, torch.__version__)
