"""The few things that `keras.ops` cannot say for TensorFlow and JAX at once."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

type Tensor = Any
type Shape = tuple[Any, ...]

TENSORFLOW = keras.backend.backend() == "tensorflow"
if TENSORFLOW:
    import tensorflow as tf
elif keras.backend.backend() == "jax":
    import jax

# Below these sizes a fast path does not repay the time that it takes to set up.
SMALLEST_FUSED_BATCH = 8
SMALLEST_FUSED_TENSOR = 700_000


def on_cpu() -> bool:
    """Whether there is no accelerator to compute on."""
    if TENSORFLOW:
        return not tf.config.get_visible_devices("GPU")
    return jax.default_backend() == "cpu"


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """`layer`, and then the layers inside it at any depth. Keras has no public name for this."""
    return layer._flatten_layers()


def tensor(x: Any) -> Tensor:
    """A variable's present value. `ops.convert_to_tensor` leaves TensorFlow's as variables."""
    return tf.convert_to_tensor(x) if TENSORFLOW else ops.convert_to_tensor(x)


def batch_size(x: Tensor, training: bool) -> int:
    """The batch size to plan for. An unknown one is large in training, and else one image."""
    return x.shape[0] or (64 if training else 1)


@functools.cache
def _compiled(function: Callable) -> Callable:
    return tf.function(function, jit_compile=True, autograph=False)


def traced(function: Callable) -> Callable:
    """`function` as a graph, which runs many small operations far faster than Python does."""
    return tf.function(function, autograph=False) if TENSORFLOW else jax.jit(function)


def _may_be_exporting() -> bool:
    """Whether a graph is being traced outside any replica. ONNX cannot hold compiled parts."""
    on_replica = tf.distribute.has_strategy() and tf.distribute.get_replica_context()
    return not (tf.executing_eagerly() or on_replica)


def fuse(function: Callable, x: Tensor, *others: Any, training: bool) -> Any:
    """Call a chain of elementwise operations; if `x` is large, as one pass over memory.

    On a CPU, XLA's convolutions are slow and its elementwise code is fast, so only such chains
    go to XLA. JAX compiles everything anyway.
    """
    if not under_xla() and None not in x.shape[1:] and (training or not _may_be_exporting()):
        batch = batch_size(x, training)
        if batch >= SMALLEST_FUSED_BATCH and batch * math.prod(x.shape[1:]) > SMALLEST_FUSED_TENSOR:
            function = _compiled(function)
    return function(x, *others)


def _rows(x: Tensor, places: Tensor) -> Tensor:
    return ops.take(x, places, axis=0)


def take_rows(x: Tensor, places: Tensor) -> Tensor:
    """`x[places]`. For bytes on a GPU, TensorFlow without XLA would move all `x` to the host."""
    return (_rows if under_xla() else _compiled(_rows))(x, places)


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    """`x + bias`, in the form that TensorFlow merges into the convolution before it."""
    return tf.nn.bias_add(x, bias) if TENSORFLOW else x + bias


def window(x: Tensor, axis: int, start: int, size: int) -> Tensor:
    """`size` entries along an axis. TensorFlow's `x[...]` is several times slower, both ways."""
    starts, sizes = [0] * len(x.shape), [n or -1 for n in x.shape]
    starts[axis], sizes[axis] = start, size
    return ops.slice(x, starts, sizes)


def under_xla() -> bool:
    """Whether what is being traced will be compiled by XLA as a whole."""
    if not TENSORFLOW:
        return True
    return tf.inside_function() and tf.__internal__.get_enclosing_xla_context() is not None


def _corner(x: Tensor, axis: int, start: Tensor) -> list:
    corner: list = [0] * len(x.shape)
    corner[axis] = start
    return corner


def moving_window(x: Tensor, axis: int, start: Tensor, size: int) -> Tensor:
    """Under XLA, `window` from a computed start. One that would stick out is moved inside."""
    if not TENSORFLOW:
        return jax.lax.dynamic_slice_in_dim(x, start, size, axis)
    # `tf.slice` would make the start a constant of the compiled code.
    from tensorflow.compiler.tf2xla.python import xla

    sizes, shape = list(ops.shape(x)), list(x.shape)
    sizes[axis] = shape[axis] = size
    return tf.ensure_shape(xla.dynamic_slice(x, _corner(x, axis, start), sizes), shape)


def with_window(x: Tensor, axis: int, start: Tensor, values: Tensor) -> Tensor:
    """Under XLA, `x` with `values` in place of a `moving_window`."""
    return ops.slice_update(x, _corner(x, axis, start), values)


def pull_back(function: Callable, inputs: Sequence[Tensor], upstream: Tensor) -> Sequence[Tensor]:
    """The gradients of `inputs`, given the gradient `upstream` of `function(*inputs)`."""
    if not TENSORFLOW:
        return jax.vjp(function, *inputs)[1](upstream)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
    return tape.gradient(outputs, inputs, upstream)


def with_gradient(function: Callable, inputs: Any) -> tuple[Tensor, Any]:
    """Call `function(inputs)`, which returns `outputs, extras, backward`.

    `inputs` and `extras` are nests of tensors. `backward` maps the gradient of `outputs` to a
    nest of gradients like `inputs`. No gradient flows through `extras`.
    """
    layout = []

    @ops.custom_gradient
    def flat(*tensors: Tensor) -> tuple[tuple, Callable]:
        outputs, extras, backward = function(keras.tree.pack_sequence_as(inputs, tensors))
        layout.append(keras.tree.map_structure(lambda _: 0, extras))

        def gradient(*upstream: Tensor) -> tuple:
            return tuple(keras.tree.flatten(backward(keras.tree.flatten(upstream)[0])))

        return (outputs, *keras.tree.flatten(extras)), gradient

    outputs, *extras = flat(*map(tensor, keras.tree.flatten(inputs)))
    return outputs, keras.tree.pack_sequence_as(layout[0], list(map(ops.stop_gradient, extras)))


def channels_after(signals: Sequence[Tensor], x: Tensor, count: int) -> Tensor:
    """The first `count` channels of `x`, made available only once all `signals` are computed.

    A backward pass uses this to repeat a computation late. Otherwise TensorFlow would keep the
    result of the forward pass, or compute it early, and so save no memory. XLA ignores the order.
    """
    if not TENSORFLOW:
        return window(x, -1, 0, count)
    with tf.control_dependencies(signals):
        return window(tf.identity(x), -1, 0, count)


def replica_mean(x: Tensor) -> Tensor:
    """The mean of `x` over the replicas of the current `tf.distribute` strategy."""
    context = tf.distribute.get_replica_context() if TENSORFLOW else None
    return context.all_reduce("MEAN", x) if context else x
