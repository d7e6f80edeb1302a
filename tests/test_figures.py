import keras
import numpy as np
import pytest

from convbook import ConvbookError, claims, figures, models


def test_an_error_rate_is_labelled_with_its_recipe_and_not_with_its_scale():
    (result,) = claims.recorded("alexnet-fashion")
    result.records[0]["settings"]["recipe"]["name"] = "muon"
    (label,) = figures.effects([result], "error").axes[0].get_yticklabels()
    assert (result.scale, label.get_text()) == ("short", "alexnet-fashion, muon recipe")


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


def test_the_towers_cross_into_conv3_and_the_dense_layers_only():
    texts = figures.two_towers(models.build("alexnet", 2, (67, 67, 3))).axes[0].texts
    arrows = [text for text in texts if hasattr(text, "arrow_patch")]
    names = {
        text.get_position(): text.get_text().split(":")[0] for text in texts if text not in arrows
    }
    crossing = [names[arrow.xy] for arrow in arrows if arrow.xy[0] * arrow.xyann[0] < 0]
    assert crossing == ["conv3", "conv3", "fc6", "fc6", "fc7", "fc7"]


def test_a_network_is_drawn_with_its_kernels_strides_and_shapes():
    texts = [text.get_text() for text in figures.network(models.build("nin-cifar")).axes[0].texts]
    assert {"conv 5×5 → conv 1×1 → conv 1×1", "max pool 3×3, stride 2", "8×8×10"} <= set(texts)


def test_fit_curves_show_errors_and_need_no_validation():
    history = keras.callbacks.History()
    history.epoch, history.history = [0, 1], {"loss": [2, 1], "accuracy": [0.25, 0.75]}
    (line,) = figures.fit_curves(history).axes[1].lines
    assert line.get_xydata().tolist() == [[1, 75], [2, 25]]
    del history.history["accuracy"]
    with pytest.raises(ConvbookError, match="metrics="):
        figures.fit_curves(history)
