"""Formats scores as Markdown: a table of means, then a table of cases for each suite."""

from statistics import geometric_mean

from .results import Score, by_group, by_suite, ratios


def table(header: list[str], alignment: str, rows: list[list[str]]) -> str:
    """`alignment` has an `l` or an `r` for each column."""
    rule = ["---:" if side == "r" else "---" for side in alignment]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def microseconds(time: float | None) -> str:
    return "-" if time is None else f"{time:,.{0 if time >= 100 else 1}f}"


def means(scores: list[Score]) -> str:
    """Counts only the cases that have a ratio."""
    rows = []
    for suite, members in by_suite(scores).items():
        for group, cases in (by_group(members) | {"**all**": members}).items():
            found = ratios(cases).values()
            figures = [f"{pick(found):.2f}" if found else "-" for pick in (geometric_mean, min, max)]
            rows.append([suite, group, str(len(found)), *figures])
    return table(["Suite", "Group", "Cases", "Geometric mean", "Worst", "Best"], "llrrrr", rows)


def row(score: Score) -> list[str]:
    ours, compile_ms = score.tcomp_us(), score.compile_ms.get("tcomp")
    return [
        f"`{score.case}`",
        score.group,
        "failed" if "tcomp" in score.failures else microseconds(ours),
        score.best_entry() or "-",
        microseconds(score.best_us()),
        f"{ratio:.2f}" if (ratio := score.ratio()) else "-",
        f"{score.bound_us / ours:.0%}" if ours else "-",
        f"{compile_ms:.1f}" if ours and compile_ms else "-",
    ]


def tables(scores: list[Score]) -> str:
    header = ["Case", "Group", "tcomp, µs", "Best peer", "Peer, µs", "Ratio", "Of bound", "Compile, ms"]
    parts = [means(scores)]
    for suite, members in by_suite(scores).items():
        rows = [row(score) for cases in by_group(members).values() for score in cases]
        parts += [f"### The {suite} suite", table(header, "llrlrrrr", rows)]
    return "\n\n".join(parts)
