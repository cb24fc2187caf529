"""The paper's Figure 2: how training moves the cosines of gold and of wrong concepts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from mcn_uima.corpora.gold import Gold, GoldKind
from mcn_uima.evaluation.plot import save_figure

_NEGATIVES = 10

Cosines = dict[str, float]


def mean_cosines(scores: torch.Tensor, golds: Sequence[Gold]) -> Cosines:
    """`scores` is mentions by concepts."""
    has_concept = torch.tensor([gold.kind == GoldKind.CONCEPT for gold in golds])
    result = torch.tensor(
        [[gold.concept_indices[0]] for gold in golds if gold.kind == GoldKind.CONCEPT]
    )
    negatives = scores[has_concept].scatter(1, result, -torch.inf).topk(_NEGATIVES).values
    return {
        "Gold concept": scores[has_concept].gather(1, result).mean().item(),
        f"Top {_NEGATIVES} wrong concepts": negatives.mean().item(),
        "Best concept of a CUI-less mention": scores[~has_concept].amax(dim=1).mean().item(),
    }


def plot_cosines(path: Path, runs: Mapping[str, Sequence[Cosines]], threshold: float) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (title, epochs) in zip(
        figure.subplots(1, len(runs), sharey=True), runs.items(), strict=True
    ):
        for label in epochs[0]:
            axes.plot([epoch[label] for epoch in epochs], marker="o", label=label)
        axes.axhline(threshold, color="grey", linestyle=":", label="$s_0$ while training")
        axes.set(title=title, xlabel="Epoch", xticks=range(len(epochs)))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel="Mean cosine on dev", ylim=(-0.05, 1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    save_figure(figure, path)
