"""Any method's integrated squared error over the arena, as a ratio to each peer's.

    python -m benchmarks.accuracy "Spectral()" --track known

Peers were scored on draws 0 to 9 of the arena's densities. On other draws the ratios are noisier;
on other densities the yardstick is `Kernel()`, the estimator of R's deconvolve.
"""

import csv
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import unsmear as us
from benchmarks.arena import arena
from benchmarks.densities import groups, noise_of, parse
from benchmarks.harness import each, geometric_mean, print_table

PEERS = ["deconvolve", "deamer", "spedecon", "decon", "deconvolveR", "xd_bic", "naive_kde"]


def mean_ise(method, draws, cell):
    scores = []
    for draw in map(cell.draw, draws):
        fit = us.deconvolve(draw.y, noise_of(cell, draw), method=method)
        scores.append(cell.score(fit.pdf(cell.grid))[0])
    return np.mean(scores)


def peer_scores():
    scores = defaultdict(dict)
    with (Path(arena.__file__).parent / "peer_scores.csv").open() as file:
        for row in csv.DictReader(file):
            scores[row["peer"]][row["cell"]] = ise = float(row["mean_ise"])
            best = scores["best per cell"]
            best[row["cell"]] = min(ise, best.get(row["cell"], np.inf))
    return {peer: scores[peer] for peer in [*PEERS, "best per cell"]}


def main():
    options, method, cells, draws = parse(__doc__, first_draw=0)

    def scores(method):
        found = each(partial(mean_ise, method, draws), cells)
        return {cell.name: ise for cell, ise in zip(cells, found, strict=True)}

    ours = scores(method)
    peers = peer_scores() if options.densities == "arena" else {"Kernel()": scores(us.Kernel())}

    def ratio(names, peer):
        ratios = [ours[name] / peer[name] for name in names if name in peer]
        return geometric_mean(ratios) if ratios else "-"

    rows = [
        [group, *(ratio(names, p) for p in peers.values())]
        for group, names in groups(cells).items()
    ]
    print_table(f"{options.method}: geometric mean of ISE over the peer's", ["", *peers], rows)
    name, first = next(iter(peers.items()))
    worst = max(ours, key=lambda cell: ours[cell] / first[cell])
    print(f"\nWorst cell over {name}: {ours[worst] / first[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
