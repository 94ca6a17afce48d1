"""Draws each peer's time beside ours."""

import matplotlib.pyplot as plt
from matplotlib.ticker import FormatStrFormatter


def draw(ratios, title, path):
    """`ratios` has a peer's time over ours, by peer and kernel."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    names = list(next(iter(ratios.values())))
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    width = 0.8 / len(ratios)
    for index, (peer, by_kernel) in enumerate(ratios.items()):
        places = [place - 0.4 + (index + 0.5) * width for place in range(len(names))]
        axes.bar(places, [by_kernel[name] - 1 for name in names], width, bottom=1, label=peer)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter(FormatStrFormatter("%gx"))
    axes.set_xticks(range(len(names)), [name.replace("_", " ") for name in names], rotation=40, ha="right")
    axes.set(title=title, ylabel="zluda-py's speed over the peer's", xlim=(-0.6, len(names) - 0.4))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})
