"""The layers' definitions in plain float64 NumPy. Nothing here uses the library."""

import itertools

import numpy as np


def relu(x):
    return np.maximum(x, 0)


def lrn(a, size=5, alpha=1e-4, beta=0.75, k=2.0):
    b = np.empty_like(a)
    for i in range(a.shape[-1]):
        window = a[..., max(0, i - size // 2) : i + size // 2 + 1]
        b[..., i] = a[..., i] / (k + alpha * (window**2).sum(-1)) ** beta
    return b


def patches(x, size, strides=1, padding="same"):
    """Every window as a row: (batch, rows, columns, size * size * channels)."""
    if padding == "same":
        spare = [max((-(-n // strides) - 1) * strides + size - n, 0) for n in x.shape[1:3]]
        x = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in spare), (0, 0)])
    rows, columns = ((n - size) // strides + 1 for n in x.shape[1:3])
    out = np.empty((len(x), rows, columns, size * size * x.shape[-1]))
    for i, j in itertools.product(range(rows), range(columns)):
        window = x[:, i * strides : i * strides + size, j * strides : j * strides + size]
        out[:, i, j] = window.reshape(len(x), -1)
    return out


def conv(x, kernel, bias=0.0, strides=1, padding="same"):
    return patches(x, len(kernel), strides, padding) @ kernel.reshape(-1, kernel.shape[-1]) + bias


def two_towers(x, kernel, bias):
    halves = zip(np.split(x, 2, -1), np.split(kernel, 2, -1), strict=True)
    return np.concatenate([conv(*half) for half in halves], -1) + bias


def locally_connected(x, kernel, bias, size=3):
    return np.einsum("nijp,ijpf->nijf", patches(x, size), kernel) + bias


def mlpconv(x, weights, strides=1, padding="same"):
    h = patches(x, len(weights[0]), strides, padding)
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        h = relu(h @ kernel.reshape(-1, len(bias)) + bias)
    return h


def norm_relu(x, gamma, beta, mean, variance, training):
    if training:
        mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
    return relu(gamma * (x - mean) / np.sqrt(variance + 1e-5) + beta)


def composite(x, weights, training):
    return conv(norm_relu(x, *weights[:4], training), weights[4])


def dense_block(x, weights, bottleneck, training):
    units = [weights[i : i + 5] for i in range(0, len(weights), 5)]
    while units:
        new = composite(x, units.pop(0), training)
        if bottleneck:
            new = composite(new, units.pop(0), training)
        x = np.concatenate([x, new], -1)
    return x


def pool(x, size, reduce=np.max, ceil=True):
    """Stride 2. With `ceil`, a window that overhangs covers the real cells only."""
    rows, columns = ((n - size + ceil) // 2 + 1 for n in x.shape[1:3])
    out = np.empty((len(x), rows, columns, x.shape[-1]))
    for i, j in itertools.product(range(rows), range(columns)):
        out[:, i, j] = reduce(x[:, 2 * i : 2 * i + size, 2 * j : 2 * j + size], axis=(1, 2))
    return out


def transition(x, weights, training):
    return pool(composite(x, weights, training), 2, np.mean, ceil=False)


def softmax(logits):
    e = np.exp(logits - logits.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
