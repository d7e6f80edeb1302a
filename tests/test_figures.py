import numpy as np

from convbook import figures, models


def test_feature_reuse_shows_the_source_that_a_layer_reads():
    model = models.build("densenet-bc-16-4")  # 8 maps enter block1, and each layer adds 4
    kernel = model.get_layer("block1").by_layer()[1][0].conv.kernel
    values = np.full(kernel.shape, -0.25)
    values[:, :, 8:] = 1
    kernel.assign(values)
    table = figures.feature_reuse(model).axes[0].images[0].get_array()
    assert table[:, 1].tolist() == [0.25, 1, None]


def test_a_block_of_l_layers_is_drawn_with_l_times_l_plus_1_over_2_connections():
    block = models.build("densenet-bc-28-4").get_layer("block1")
    texts = figures.dense_connections(block).axes[0].texts
    assert sum(hasattr(text, "arrow_patch") for text in texts) == 4 * 5 // 2
    assert "layer 4\nreads 20\nadds 4" in [text.get_text() for text in texts]
