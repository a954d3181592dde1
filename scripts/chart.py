#!/usr/bin/env python3
"""Draws docs/performance.svg from docs/performance.json, which peers.py writes. It needs matplotlib."""

import json
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> None:
    rows = json.loads((DOCS / "performance.json").read_text())[::-1]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lamina", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 1), layout="constrained")
    labels = [f"{row['work']}, {row['figure'].removesuffix(' tokens/s')}" for row in rows]
    colours = ["#3b7dd8" if row["ratio"] >= row["target"] else "#a9b4c2" for row in rows]
    spread = [[row["ratio"] - row["least"] for row in rows], [row["most"] - row["ratio"] for row in rows]]
    axes.barh(labels, [row["ratio"] for row in rows], color=colours, xerr=spread, error_kw={"linewidth": 0.7})
    axes.plot([row["target"] for row in rows], labels, "d", color="#d8603b", label="target (grey bars miss it)")
    axes.axvline(1, color="black", linewidth=0.7)
    axes.set_xlabel("times as fast as the peer: median and range of the rounds")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
