import sys

import pytest
from helpers import finish, launch, needs_tensorflow

SCRIPT = """
import pathlib, sys, convbook
convbook.start()
import tensorflow as tf
from convbook import layers

def kilobytes(field):
    return int(pathlib.Path("/proc/self/status").read_text().split(field)[1].split()[0])

for depth in (6, 18):
    block, x = layers.DenseBlock(depth, 12), tf.random.normal((4, 32, 32, 12))
    block.build(x.shape)
    weights = [weight.value for weight in block.trainable_weights]
    step = tf.function(
        lambda x: tf.gradients(block(x, training=True) ** 2, weights),
        jit_compile=sys.argv[1] == "True",
    )
    step(x)[0].numpy()
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS:")
    step(x + 1)[0].numpy()
    print(kilobytes("VmHWM:") - before)
"""


@needs_tensorflow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory counters")
@pytest.mark.parametrize("xla", [False, True])
def test_a_dense_blocks_memory_is_linear_in_its_depth(xla):
    env = {"TF_ONEDNN_USE_SYSTEM_ALLOCATOR": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    shallow, deep = map(int, finish(launch("-c", SCRIPT, xla, env=env))[0].split())
    assert shallow < deep < 4 * shallow  # three times the depth; keeping every input would be 8
