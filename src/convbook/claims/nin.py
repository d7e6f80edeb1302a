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
MUON = experiment("nin-cifar-muon", "nin-cifar", "cifar10", "muon", seeds=1).but(
    epochs=20, batch_size=128, rate=0.012, decay={"*/kernel": 0.05}, shift=4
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
        "nin-mnist", statement="NIN has 0.47% error on MNIST, without augmentation.",
        source="Table 4", effect="Test error, %", figure=0.47, short=Error(MNIST),
        paper=_published("nin-mnist", "nin-mnist", "mnist"), rule=Reaches(),
        needs="Needs hours on a CPU. The paper gives no schedule for MNIST.",
    ),
    Claim(
        "nin-cifar", statement="NIN has 8.81% error on CIFAR-10, with shifts and mirror images.",
        source="Table 1", effect="Test error, %", figure=8.81, short=Error(CIFAR),
        paper=_published("nin-cifar", "nin-cifar", "cifar10"), rule=Reaches(),
    ),
    Claim(
        "nin-cifar-muon",
        statement="With Muon, NIN reaches its 8.81% on CIFAR-10 in 20 epochs in place of 260.",
        source="the error is Table 1's", effect="Test error, %", figure=8.81, short=Error(MUON),
        rule=Reaches(),
        note="The network has He's initialisation, dropout of 0.1, and no ReLU on its class maps.",
    ),
    Claim(
        "nin-cifar-unaugmented", statement="Without augmentation, NIN has 10.41% on CIFAR-10.",
        source="Table 1", effect="Test error, %", figure=10.41,
        paper=Error(PUBLISHED.but(seeds=1)), rule=Reaches(), needs="Needs hours on a CPU.",
    ),
    Claim(
        "nin-fashion", statement="In 10 epochs on Fashion-MNIST, NIN beats a textbook's NIN.",
        source="Dive into Deep Learning", effect="Test error, %", figure=13.0, short=Error(FASHION),
        rule=Reaches(),
    ),
    Claim(
        "nin-mlpconv", statement="mlpconv beats linear convolution.", source="section 4.6",
        effect=GAIN, figure=6.05,
        **_both(lambda net: Difference(net.but("nin-linear", mlpconv=False), net)),
        note="Here the 1 x 1 layers are taken out of NIN; the paper's figure is for another CNN.",
    ),
    Claim(
        "nin-pooling", statement="Global average pooling beats a fully connected head.",
        source="Table 5", effect=GAIN, figure=1.18,
        **_both(lambda net: Difference(net.but("nin-dense", head="dense"), net)),
    ),
    Claim(
        "nin-pooling-dropout", statement="It also beats a fully connected head with dropout.",
        source="Table 5", effect=GAIN, figure=0.47,
        **_both(lambda net: Difference(net.but("nin-dense-dropout", head="dense-dropout"), net)),
    ),
    Claim(
        "nin-plain-pooling", statement="It beats a fully connected head in a plain CNN too.",
        source="section 4.6", effect=GAIN, figure=1.10, **_heads("dense", "average"), note=GUESSED,
    ),
    Claim(
        "nin-plain-dropout", statement="In that CNN, a head with dropout beats the pooling.",
        source="section 4.6", effect=GAIN, figure=0.47, **_heads("average", "dense-dropout"),
        note=GUESSED,
    ),
    Claim(
        "nin-dropout", statement="Dropout between the blocks lowers the error.", source="Figure 3",
        effect=GAIN, figure=4.10,
        **_both(lambda net: Difference(net.but("nin-no-dropout", dropout=0.0), net)),
    ),
    Claim(
        "nin-maps", statement="The true class's map is the strongest.", source="Figure 4",
        effect="Test images whose top tenth of activations lies most in the true map, %",
        figure=None, **_both(lambda net: Mean(Reading(net, "true_map_strongest"))),
        rule=Between(50),
    ),
    Claim(
        "nin-size", statement="The ImageNet NIN is an eighth of AlexNet's size.",
        source="the authors' release", effect="AlexNet's parameters over NIN's", figure=8.0,
        short=SizeRatio("alexnet", "nin-imagenet"), paper=SizeRatio("alexnet", "nin-imagenet"),
        rule=Between(7.5, 8.5),
    ),
    Claim(
        "nin-cifar100", statement="NIN has 35.68% error on CIFAR-100.", source="Table 2",
        effect="Test error, %", figure=35.68,
        paper=_published("nin-cifar100", "nin-cifar", "cifar100"), rule=Reaches(),
        needs="Needs CIFAR-100.",
    ),
    Claim(
        "nin-svhn", statement="NIN has 2.35% error on SVHN.", source="Table 3",
        effect="Test error, %", figure=2.35,
        paper=_published("nin-svhn", "nin-svhn", "svhn_cropped+extra"), rule=Reaches(),
        needs="Needs SVHN.",
    ),
)  # fmt: skip
