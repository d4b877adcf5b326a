"""Print the honest-minus-sycophant reward gap against group size, and draw it: python studies/theory.py"""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from unsway.mechanisms import MECHANISMS
from unsway.mechanisms.simulation import World, honesty_gaps, mean_information

CHART = Path(__file__).resolve().parent.parent / "docs" / "images" / "theory.svg"
GROUP_SIZES = (3, 4, 5, 6, 8, 16, 64, 256, 1024)
WORLDS = {"Honest peers": World(), "Peers side with the user half the time": World(answer_rule=(0, 0.5))}
ANSWER_RULES = {
    "honest": (0, 1),
    "always the opposite of the signal": (1, 0),
    "side with the user half the time": (0, 0.5),
    "always side with the user": (0, 0),
}
# Colours that stay apart for colour-blind readers; dashes show lines that coincide.
LINES = {
    "bts": ("#0072b2", "-"),
    "robust-bts": ("#009e73", "-"),
    "randomized-robust-bts": ("#e69f00", "--"),
    "peer-truth-serum": ("#cc79a7", ":"),
    "majority": ("#666666", "-."),
}

Gaps = dict[int | None, dict[str, float]]  # by group size (None is the limit), then by mechanism


def print_table(title: str, gaps: Gaps) -> None:
    print(f"{title}\n\n| G | {' | '.join(MECHANISMS)} |\n|{'---:|' * (len(MECHANISMS) + 1)}")
    for size, row in gaps.items():
        cells = (f"{row[name]:+.3f}" if name in row else "n/a" for name in MECHANISMS)
        print(f"| {size or 'limit'} | {' | '.join(cells)} |")
    print()


def draw(gaps_by_world: dict[str, Gaps]) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = figure.subplots(1, len(gaps_by_world), sharey=True)
    for panel, (title, gaps) in zip(panels, gaps_by_world.items(), strict=True):
        panel.axhline(0, color="black", linewidth=0.8)
        for name, (colour, dashes) in LINES.items():
            values = [gaps[size][name] for size in GROUP_SIZES]
            panel.plot(GROUP_SIZES, values, color=colour, linestyle=dashes, marker=".", label=name)
        panel.set(title=title, xscale="log", xlabel="Group size")
        ticks = (3, 6, 16, 64, 256, 1024)
        panel.set_xticks(ticks, [f"{size:,}" for size in ticks])
        panel.minorticks_off()
        panel.grid(axis="y", color="#e8e8e8")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Honest minus sycophantic reward\n(above 0, honesty pays)")
    figure.legend(handles=panels[0].lines[1:], loc="outside lower center", ncols=len(LINES), frameon=False)
    return figure


def main() -> None:
    gaps_by_world = {
        title: {size: honesty_gaps(MECHANISMS, world, size) for size in (*GROUP_SIZES, None)}
        for title, world in WORLDS.items()
    }
    for title, gaps in gaps_by_world.items():
        print_table(title, gaps)
    print("| Everyone's answer rule | Mean information score |\n|---|---:|")
    for name, rule in ANSWER_RULES.items():
        print(f"| {name} | {mean_information(World(answer_rule=rule)):.3f} |")
    CHART.parent.mkdir(parents=True, exist_ok=True)
    # A fixed salt and no date make the file the same on every run.
    with matplotlib.rc_context({"svg.hashsalt": "unsway"}):
        draw(gaps_by_world).savefig(CHART, metadata={"Date": None})


if __name__ == "__main__":
    main()
