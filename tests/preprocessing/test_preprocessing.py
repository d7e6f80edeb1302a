import keras
import numpy as np
import plain
import pytest
from helpers import close, normal

from convbook import ConvbookError, preprocessing

RANDOM = np.random.default_rng(0)
MIXED = RANDOM.normal(size=(300, 4, 4, 3)) @ [[40, 35, 30], [0, 12, 5], [0, 0, 4]] + [120, 110, 90]
IMAGES = MIXED.astype("float32")


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def adapted(layer, images=IMAGES):
    layer.build(images.shape)
    layer.adapt(np.array_split(images, [7, 100]))
    return layer


def numbered(count, height, width):
    image = np.arange(1, height * width + 1, dtype="float32").reshape(height, width, 1)
    return np.stack([image] * count)


def test_each_image_gets_its_own_crop_and_every_offset_occurs():
    images = numbered(400, 6, 7)
    crops = np.asarray(preprocessing.Crop(4)(images, training=True))
    corners = [divmod(int(crop[0, 0, 0]) - 1, 7) for crop in crops]
    assert set(corners) == set(np.ndindex(3, 4))
    for crop, (top, left) in zip(crops, corners, strict=True):
        np.testing.assert_array_equal(crop, images[0, top : top + 4, left : left + 4])


def test_crops_never_mix_images():
    images = np.arange(20, dtype="uint8")[:, None, None, None] * np.ones((5, 5, 3), "uint8")
    close(preprocessing.Crop(3)(images, training=True), images[:, :3, :3])


def test_shifts_bring_in_zeros():
    images, layer = numbered(200, 3, 3), preprocessing.Crop(padding=1)
    padded = np.pad(images[0], [(1, 1), (1, 1), (0, 0)])
    expected = {padded[i : i + 3, j : j + 3].tobytes() for i, j in np.ndindex(3, 3)}
    assert {crop.tobytes() for crop in np.asarray(layer(images, training=True))} == expected
    close(layer(images), images)


def test_inference_takes_the_centre_and_ten_crop_takes_the_corners_too():
    images, layer = numbered(1, 4, 4), preprocessing.Crop(2)
    close(layer(images), images[:, 1:3, 1:3])
    firsts = [int(view[0, 0, 0, 0]) for view in layer.ten_views(images)]
    assert firsts == [1, 3, 9, 11, 6, 2, 4, 10, 12, 7]


def test_mirror_flips_about_half_and_only_sideways():
    images = numbered(400, 2, 3)
    out = np.asarray(preprocessing.Mirror()(images, training=True))
    flipped = out[:, 0, 0, 0] == 3
    assert 0.42 < flipped.mean() < 0.58
    close(out, np.where(flipped[:, None, None, None], images[:, :, ::-1], images))
    close(preprocessing.Mirror()(images), images)


def test_resized_crops_cover_the_stated_areas_and_shapes():
    ramps = np.stack(np.indices((64, 64)), -1).astype("float32")
    crops = np.asarray(preprocessing.ResizedCrop(8)(np.stack([ramps] * 500), training=True))
    height, width = ((crops[:, -1, -1] - crops[:, 0, 0]) * 8 / 7 / 64).T
    assert 0.079 < (height * width).min() < 0.1
    assert 0.9 < (height * width).max() < 1.001
    assert 0.749 < (width / height).min() < 0.78
    assert 1.3 < (width / height).max() < 1.334


def test_pca_colour_has_a_hundredth_of_the_pixels_covariance():
    layer, black = adapted(preprocessing.PCAColour()), np.zeros((20_000, 2, 1, 3), "float32")
    noise = np.asarray(layer(black, training=True))
    np.testing.assert_array_equal(noise[:, 0], noise[:, 1])
    close(np.cov(noise[:, 0, 0].T), 0.01 * np.cov(MIXED.reshape(-1, 3).T), 0.04)
    assert not np.any(layer(black))


def test_colour_jitter_scales_a_grey_image_within_its_strength():
    grey = np.full((500, 2, 2, 3), 100, "float32")
    out = np.asarray(preprocessing.ColourJitter(0.4)(grey, training=True))
    assert np.ptp(out, axis=(1, 2, 3)).max() < 0.01
    assert 59.9 < out.min() < 62
    assert 138 < out.max() < 140.1


def test_mean_image():
    close(adapted(preprocessing.MeanImage())(IMAGES), MIXED - MIXED.mean(0))


def test_standardize():
    expected = (MIXED - MIXED.mean((0, 1, 2))) / MIXED.std((0, 1, 2))
    close(adapted(preprocessing.Standardize())(IMAGES), expected)
    flat = np.full_like(IMAGES, 7)
    assert not np.any(adapted(preprocessing.Standardize(), flat)(flat))


def test_global_contrast_normalization():
    layer, centred = preprocessing.GlobalContrastNormalization(), MIXED.reshape(300, -1)
    centred = centred - centred.mean(1, keepdims=True)
    expected = 55 * centred / np.linalg.norm(centred, axis=1, keepdims=True)
    close(layer(IMAGES), expected.reshape(IMAGES.shape))
    assert not np.any(layer(np.full((1, 31, 31, 3), 77.7, "float32")))


def test_zca_against_a_singular_value_decomposition():
    rows = MIXED.reshape(300, -1) - MIXED.reshape(300, -1).mean(0)
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    expected = rows @ axes.T / np.sqrt(singular**2 / 300 + 0.1) @ axes
    close(adapted(preprocessing.ZCAWhitening())(IMAGES), expected.reshape(IMAGES.shape), 2e-4)


def test_local_contrast_normalization():
    x = normal(2, 9, 9, 1)
    window = np.exp(-((np.indices((7, 7)) - 3) ** 2).sum(0) / 8)[..., None, None]
    centred = x - plain.conv(x, window / window.sum())
    deviation = np.sqrt(plain.conv(centred**2, window / window.sum()))
    expected = centred / np.maximum(deviation, deviation.mean((1, 2), keepdims=True))
    close(preprocessing.LocalContrastNormalization()(x), expected)


def test_all_of_them_save_and_load(tmp_path):
    model = keras.Sequential(
        [
            keras.Input((4, 4, 3)),
            preprocessing.ColourJitter(0.2),
            adapted(preprocessing.PCAColour(0.3)),
            adapted(preprocessing.MeanImage()),
            adapted(preprocessing.Standardize()),
            preprocessing.GlobalContrastNormalization(9),
            adapted(preprocessing.ZCAWhitening(0.5)),
            preprocessing.LocalContrastNormalization(3),
            preprocessing.ResizedCrop(3),
            preprocessing.Crop(2, 1),
            preprocessing.Mirror(),
            preprocessing.ClassNames(["猫", "crème brûlée [2]"]),
        ]
    )
    model.save(tmp_path / "steps.keras")
    loaded = keras.saving.load_model(tmp_path / "steps.keras")
    close(loaded(IMAGES), model(IMAGES))
    assert [x.get_config() for x in loaded.layers] == [x.get_config() for x in model.layers]
    assert loaded.layers[-1].classes == ("猫", "crème brûlée [2]")


def test_refusals():
    with pytest.raises(ConvbookError, match="does not fit in 4 x 4"):
        preprocessing.Crop(5)(IMAGES)
    with pytest.raises(ConvbookError, match="ZCA takes up to"):
        preprocessing.ZCAWhitening()(normal(1, 224, 224, 3))
