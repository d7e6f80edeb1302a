"""The claims of Lin, Chen and Yan (2014)."""

from collections.abc import Callable

from convbook.claims.claim import Between, Claim, Reaches
from convbook.claims.experiment import Experiment, experiment
from convbook.claims.statistics import Difference, Error, Mean, Reading, SizeRatio, Statistic

# The rates, the decay and the dropout were chosen on held-out training images.
LIGHT = {"seeds": 1, "rate": 0.1, "decay": {"*/kernel": 1e-4}}
FASHION = experiment("nin-fashion", "nin-mnist", "fashion_mnist", **LIGHT)
MNIST = FASHION.but("nin-mnist", data="mnist", epochs=40, batch_size=128, dropout=0.25)
CIFAR = experiment("nin-cifar", "nin-cifar", "cifar10", **LIGHT).but(
    epochs=100, batch_size=128, rate=0.2, shift=4, dropout=0.25
)

# The paper's comparisons have no augmentation, and dropout of one half.
PUBLISHED = experiment("nin-base", "nin-cifar", "cifar10", "paper", shift=0, mirror=False)
NARROW = experiment(
    "nin-base", "nin-cifar", "cifar10", epochs=40, batch_size=128, shift=0, mirror=False,
    label_smoothing=0.0, dropout=0.5, width=0.5,
)  # fmt: skip
PLAIN = NARROW.but("nin-baseline", model="nin-baseline", epochs=30, options={})


def _both(make: Callable[[Experiment], Statistic]) -> dict:
    return {"short": make(NARROW), "paper": make(PUBLISHED)}


def _heads(worse: str, better: str) -> dict:
    def statistic(net: Experiment) -> Statistic:
        return Difference(*(net.but(f"{net.name}-{head}", head=head) for head in (worse, better)))

    return {"short": statistic(PLAIN), "paper": statistic(PLAIN.but(epochs=260))}


def _published(name: str, model: str, data: str) -> Statistic:
    return Error(experiment(name, model, data, "paper", seeds=1))


GAIN = "Fall in test error, points"
GUESSED = "The paper gives no recipe for this network."

CLAIMS = (
    Claim(
        "nin-mnist", "NIN has 0.47% error on MNIST, without augmentation.", "Table 4",
        "Test error, %", 0.47, Error(MNIST), _published("nin-mnist", "nin-mnist", "mnist"),
        Reaches(), needs="Needs hours on a CPU. The paper gives no schedule for MNIST.",
    ),
    Claim(
        "nin-cifar", "NIN has 8.81% error on CIFAR-10, with shifts and mirror images.", "Table 1",
        "Test error, %", 8.81, Error(CIFAR), _published("nin-cifar", "nin-cifar", "cifar10"),
        Reaches(),
    ),
    Claim(
        "nin-fashion", "In 10 epochs on Fashion-MNIST, NIN beats a textbook's NIN.",
        "Dive into Deep Learning", "Test error, %", 13.0, Error(FASHION), rule=Reaches(),
    ),
    Claim(
        "nin-mlpconv", "mlpconv beats linear convolution.", "section 4.6", GAIN, 6.05,
        **_both(lambda net: Difference(net.but("nin-linear", mlpconv=False), net)),
        note="Here the 1 x 1 layers are taken out of NIN; the paper's figure is for another CNN.",
    ),
    Claim(
        "nin-pooling", "Global average pooling beats a fully connected head.", "Table 5", GAIN,
        1.18, **_both(lambda net: Difference(net.but("nin-dense", head="dense"), net)),
    ),
    Claim(
        "nin-pooling-dropout", "It also beats a fully connected head with dropout.", "Table 5",
        GAIN, 0.47,
        **_both(lambda net: Difference(net.but("nin-dense-dropout", head="dense-dropout"), net)),
    ),
    Claim(
        "nin-plain-pooling", "It beats a fully connected head in a plain CNN too.", "section 4.6",
        GAIN, 1.10, **_heads("dense", "average"), note=GUESSED,
    ),
    Claim(
        "nin-plain-dropout", "In that CNN, a head with dropout beats the pooling.", "section 4.6",
        GAIN, 0.47, **_heads("average", "dense-dropout"), note=GUESSED,
    ),
    Claim(
        "nin-dropout", "Dropout between the blocks lowers the error.", "Figure 3", GAIN, 4.10,
        **_both(lambda net: Difference(net.but("nin-no-dropout", dropout=0.0), net)),
    ),
    Claim(
        "nin-maps", "The true class's map is the strongest.", "Figure 4",
        "Test images whose top tenth of activations lies most in the true map, %", None,
        **_both(lambda net: Mean(Reading(net, "true_map_strongest"))), rule=Between(50),
    ),
    Claim(
        "nin-size", "The ImageNet NIN is an eighth of AlexNet's size.", "the authors' release",
        "AlexNet's parameters over NIN's", 8.0, SizeRatio("alexnet", "nin-imagenet"),
        SizeRatio("alexnet", "nin-imagenet"), Between(7.5, 8.5),
    ),
    Claim(
        "nin-cifar100", "NIN has 35.68% error on CIFAR-100.", "Table 2", "Test error, %", 35.68,
        paper=_published("nin-cifar100", "nin-cifar", "cifar100"), rule=Reaches(),
        needs="Needs CIFAR-100.",
    ),
    Claim(
        "nin-svhn", "NIN has 2.35% error on SVHN.", "Table 3", "Test error, %", 2.35,
        paper=_published("nin-svhn", "nin-svhn", "svhn_cropped+extra"), rule=Reaches(),
        needs="Needs SVHN.",
    ),
)  # fmt: skip
