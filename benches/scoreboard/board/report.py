"""Formats scores: a row per case, then the summaries."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean, median

from .case import PEERS, peer_of
from .results import GROUPS, Score, ratios

COLUMNS = "{:<20} {:<4} {:>9}  {:<16} {:>9} {:>7} {:>9} {:>8} {:>10}  {}"
HEADER = COLUMNS.format(
    "case", "", "tcomp us", "best peer", "peer us", "ratio", "bound us", "of bound", "compile ms", "other entries, us"
)


def show(value: float | None, form: str = "{:.1f}") -> str:
    return "-" if value is None else form.format(value)


def row(score: Score) -> str:
    """`of bound` is tcomp's share of the roofline, or the best peer's when tcomp is absent."""
    others = list(score.ranking().items())[1:]
    failed, ours = "tcomp" in score.failures, score.tcomp_us()
    subject = None if failed else ours or score.best_us()
    line = COLUMNS.format(
        score.case,
        "ext" if score.ext else "core",
        "FAILED" if failed else show(ours),
        score.best_entry() or "-",
        show(score.best_us()),
        show(score.ratio(), "{:.2f}x"),
        show(score.bound_us),
        show(subject and score.bound_us / subject, "{:.0%}"),
        show(ours and score.compile_ms["tcomp"]),
        ", ".join(f"{entry} {time:.0f}" for entry, time in others),
    )
    notes = [f"    {player} failed: {' '.join(why.split())[:300]}" for player, why in score.failures.items()]
    if score.disturbed > 0.25:
        notes.append(f"    other programs were running during {score.disturbed:.0%} of these timings")
    return "\n".join([line.rstrip(), *notes])


def groups(scores: list[Score]) -> Iterator[str]:
    measures: dict[str, Callable[[Score], float | None]] = {
        "ratio": Score.ratio,
        "tcomp/bound": lambda s: (time := s.tcomp_us()) and time / s.bound_us,
        "best peer/bound": lambda s: (time := s.best_us()) and time / s.bound_us,
    }
    for group in (*GROUPS, "core", "all"):
        members = [s for s in scores if group in (s.group, "all", "" if s.ext else "core")]
        values = {label: list(filter(None, map(measure, members))) for label, measure in measures.items()}
        if means := [f"{label} {geometric_mean(found):.2f}x" for label, found in values.items() if found]:
            yield f"{group:<8} {len(members):>2} cases, geomeans: {', '.join(means)}"


def peers(scores: list[Score]) -> Iterator[str]:
    """How far each peer's best entry is from the best of all, and how long it took to compile."""
    for peer in PEERS:
        ran = [(s, entries[0]) for s in scores if (entries := [e for e in s.ranking() if peer_of(e) == peer])]
        if ran:
            behind = geometric_mean(s.ranking()[entry] / min(s.ranking().values()) for s, entry in ran)
            wins = sum(entry == s.best_entry() for s, entry in ran)
            compiles = [s.compile_ms[entry] for s, entry in ran if entry in s.compile_ms]
            compiling = f", median cold compile {median(compiles):.0f} ms" if compiles else ""
            yield f"{peer:<8} {len(ran):>2} cases, {wins:>2} wins, {behind:.2f}x the best peer's time{compiling}"


def verdict(scores: list[Score], failed: int) -> str:
    found = ratios(scores)
    if not found:
        return f"no ratios over {len(scores)} cases, {failed} failed"
    worst = min(found, key=found.__getitem__)
    mean = geometric_mean(found.values())
    return f"geomean {mean:.2f}x over {len(found)} cases, worst {found[worst]:.2f}x ({worst}), {failed} failed"
