"""The claims of Krizhevsky, Sutskever and Hinton (2012)."""

from collections.abc import Callable

from convbook.claims.claim import Between, Claim, Reaches
from convbook.claims.experiment import Experiment, experiment
from convbook.claims.statistics import Difference, Error, Mean, Ratio, Reading, Statistic

HEADLINE = experiment(
    "alexnet-cifar", "alexnet-cifar", "cifar10", seeds=1, epochs=170, batch_size=128
)
PUBLISHED = experiment("alexnet-cifar", "alexnet-cifar", "cifar10", "paper")
FASHION = experiment("alexnet-fashion", "alexnet-cifar", "fashion_mnist", seeds=1, crop=None)

# The authors' recipe on a shorter schedule. Its pixels stay in 0-255 units, as LRN needs.
FOUR_LAYERS = PUBLISHED.but("alexnet-base", epochs=20, drops=(0.8, 0.95))
IMAGENET = experiment("alexnet-imagenet", "alexnet", "imagenet2012", "paper")
IMAGENETTE = experiment(
    "alexnet-imagenette", "alexnet", "imagenette", epochs=24, batch_size=128, rate=0.01,
    normalisation="mean-image", init="2012",
)  # fmt: skip

# Figure 1's network has no regularisation of any kind. Each neuron has its own best rate.
BARE = FOUR_LAYERS.but(drops=(), decay={}, crop=None, mirror=False, lrn=False)
RELU = BARE.but("alexnet-relu", epochs=10, rate=0.003)
TANH = BARE.but("alexnet-tanh", epochs=25, rate=0.01, activation="tanh")
FIGURE_1 = Ratio(Reading(TANH, "epochs_to_25"), Reading(RELU, "epochs_to_25"))

WHOLE = FOUR_LAYERS.but("alexnet-whole", crop=None, mirror=False)
DROPOUT = FOUR_LAYERS.but("alexnet-dropout", dropout=0.5)
DROPOUT_LONGER = DROPOUT.but("alexnet-dropout-longer", epochs=36, drops=())
NO_DROPOUT = IMAGENET.but("alexnet-imagenet-no-dropout", dropout=0.0)

FEWER = IMAGENETTE.but("alexnet-fewer", limit=3925)  # as many as Imagenette has test photos
TUNED = FEWER.but(
    "alexnet-conv6-tuned", model="alexnet-conv6", epochs=6, rate=0.001,
    start=IMAGENETTE.but("alexnet-conv6", model="alexnet-conv6"),
)  # fmt: skip
TUNED_2012 = IMAGENET.but(
    "alexnet-conv6-tuned", model="alexnet-conv6",
    start=IMAGENET.but("alexnet-conv6", model="alexnet-conv6", data="imagenet-fall-2011"),
)  # fmt: skip
SEVEN = Reading(TUNED_2012.but(seeds=1), "ensemble_top5_error", 2, IMAGENET.but(seeds=5))
ILSVRC_2010 = IMAGENET.but("alexnet-2010", data="ilsvrc-2010", seeds=1)


def _both(make: Callable[[Experiment], Statistic], short: Experiment = FOUR_LAYERS) -> dict:
    return {"short": make(short), "paper": make(IMAGENET)}


def _without(net: Experiment, option: str) -> Statistic:
    return Difference(net.but(f"{net.name}-no-{option}", **{option: False}), net)


def _gaps(overfit: Experiment, cured: Experiment) -> Statistic:
    return Difference(Reading(overfit, "gap"), Reading(cured, "gap"))


GAIN = "Fall in test error, points"
GAP = "Fall in test error minus training error, points"

CLAIMS = (
    Claim(
        "alexnet-cifar", "The four-layer net has 11% error on CIFAR-10.", "section 3.3",
        "Ten-crop test error, %", 11.0, rule=Reaches(),
        short=Error(Reading(HEADLINE, "ten_crop_error")),
        paper=Error(Reading(PUBLISHED.but(seeds=1), "ten_crop_error")),
    ),
    Claim(
        "alexnet-fashion", "In 10 epochs on Fashion-MNIST, the four-layer net beats a textbook's "
        "AlexNet.", "Dive into Deep Learning", "Test error, %", 11.2, Error(FASHION),
        rule=Reaches(),
    ),
    Claim(
        "alexnet-relu", "ReLU reaches 25% training error sooner than tanh.", "Figure 1",
        "Epochs of tanh over epochs of ReLU", 6.0, FIGURE_1, FIGURE_1, Between(1),
        "The paper does not say which four-layer net it used.",
    ),
    Claim(
        "alexnet-relu-six", "It is about six times sooner.", "Figure 1",
        "Epochs of tanh over epochs of ReLU", 6.0, FIGURE_1, FIGURE_1, Between(4, 9),
        "The paper warns that the factor varies with the network. tanh's best rate was the "
        "highest that we tried.",
    ),
    Claim(
        "alexnet-lrn", "Local response normalisation lowers the error.", "section 3.3", GAIN, 2.0,
        _without(FOUR_LAYERS, "lrn"), _without(PUBLISHED, "lrn"),
        note="Only LRN changes here; the authors' two nets also differ in width and decay.",
    ),
    Claim(
        "alexnet-overlap", "Overlapping pooling lowers the error.", "section 3.4", GAIN, 0.4,
        **_both(lambda net: _without(net, "overlap")),
    ),
    Claim(
        "alexnet-crops", "Crops and mirror images cut overfitting.", "section 4.1", GAP, None,
        _gaps(WHOLE, WHOLE.but("alexnet-shifted", shift=4, mirror=True)),
        _gaps(IMAGENET.but("alexnet-imagenet-whole", frame=224, crop=None, mirror=False), IMAGENET),
        note="So that the net keeps its size, crops are shifts of the whole 32-pixel image.",
    ),
    Claim(
        "alexnet-pca", "PCA colour noise cuts overfitting.", "section 4.1", GAP, None,
        _gaps(FOUR_LAYERS, FOUR_LAYERS.but("alexnet-pca", pca=0.1)),
        _gaps(IMAGENET.but("alexnet-imagenet-no-pca", pca=0.0), IMAGENET),
    ),
    Claim(
        "alexnet-dropout", "Dropout cuts overfitting.", "section 4.2", GAP, None,
        _gaps(FOUR_LAYERS, DROPOUT), _gaps(NO_DROPOUT, IMAGENET),
        note="The four-layer net has no dense hidden layers, so its two local layers drop out. "
        "In so few epochs that also raises the test error.",
    ),
    Claim(
        "alexnet-dropout-time", "Dropout about doubles the time to converge.", "section 4.2",
        "Epochs to 35% training error, with dropout over without", 2.0,
        Ratio(Reading(DROPOUT_LONGER, "epochs_to_35"), Reading(FOUR_LAYERS, "epochs_to_35")),
        Ratio(Reading(IMAGENET, "epochs_to_35"), Reading(NO_DROPOUT, "epochs_to_35")),
        Between(4 / 3, 3), "The dropout runs were lengthened when 20 epochs fell short of 35%.",
    ),
    Claim(
        "alexnet-ten-crops", "Ten crops beat one.", "footnote 5", GAIN, 1.5,
        **_both(lambda net: Difference(net, Reading(net, "ten_crop_error"))),
    ),
    Claim(
        "alexnet-ensemble", "Five nets beat one.", "Table 2", GAIN, 2.6,
        **_both(lambda net: Mean(Reading(net, "ensemble_gain", together=5))),
    ),
    Claim(
        "alexnet-towers", "Two towers beat the one-GPU half net.", "section 3.2", GAIN, 1.7,
        **_both(
            lambda net: Difference(net.but(f"{net.name}-half", model="alexnet-half"), net),
            IMAGENETTE,
        ),
    ),
    Claim(
        "alexnet-colour", "One tower's first filters are colourless, the other's coloured.",
        "Figure 3", "Difference between the towers' shares of coloured filters, points", None,
        **_both(lambda net: Mean(Reading(net, "colour_gap")), IMAGENETTE), rule=Between(100 / 3),
        note="A filter is coloured if grey images cannot excite over half of its squared weights. "
        "So is a random one, and after a short run much of the random start is left.",
    ),
    Claim(
        "alexnet-conv6", "A net with a sixth convolution, trained on more photos and then "
        "fine-tuned, beats the plain one.", "Table 2", GAIN, 1.7,
        Difference(FEWER, TUNED), Difference(IMAGENET, TUNED_2012),
        note="As in the paper, the layer and the extra photos are not told apart.",
    ),
    Claim(
        "alexnet-imagenet", "The top-1 error on ILSVRC-2010 is 37.5%.", "Table 1",
        "Ten-crop test error, %", 37.5, paper=Error(Reading(ILSVRC_2010, "ten_crop_error")),
        rule=Reaches(), needs="Needs ILSVRC-2010 as a folder called ilsvrc-2010.",
    ),
    Claim(
        "alexnet-imagenet-top5", "The top-5 error on ILSVRC-2010 is 17.0%.", "Table 1",
        "Ten-crop top-5 error, %", 17.0, paper=Error(Reading(ILSVRC_2010, "ten_crop_top5_error")),
        rule=Reaches(), needs="Needs ILSVRC-2010 as a folder called ilsvrc-2010.",
    ),
    Claim(
        "alexnet-seven", "Seven nets have 15.4% top-5 error on ILSVRC-2012.", "Table 2",
        "Ten-crop top-5 error, %", 15.4, rule=Reaches(),
        paper=Error(SEVEN),
        needs="Needs ILSVRC-2012, and the 2011 release as a folder called imagenet-fall-2011.",
    ),
)  # fmt: skip
