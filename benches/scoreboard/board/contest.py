"""Runs one case: checks every player's answer, then times the players in alternating rounds."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .case import Case, peer_of
from .players import Failure, Peer, Tcomp
from .results import Score
from .roofline import Roofline

ROUND_SECONDS = 0.15
OUTCLASSED = 3.0  # An entry this many times slower than the best peer sits out the remaining rounds.


def others_running() -> bool:
    """Every player is stopped between timings, so only this process should be runnable."""
    return not Path("/proc/loadavg").read_text().split()[3].startswith("1/")


@contextmanager
def attempt(score: Score, player: str) -> Iterator[None]:
    """A failure at any point costs a player all its times."""
    try:
        score.rounds_us.setdefault(player, [])
        yield
    except Failure as failure:
        score.failures[player] = str(failure)
        del score.rounds_us[player]


@dataclass(frozen=True)
class Contest:
    tcomp: Tcomp | None
    peers: dict[str, Peer]
    roofline: Roofline
    rounds: int

    def run(self, case: Case, entries: list[str]) -> Score:
        inputs = case.inputs()
        expected = case.expected(inputs)
        footprint = case.spec.bytes or sum(a.nbytes for a in (inputs | expected).values())
        bound_us = self.roofline.bound_us(case.spec, footprint)
        score = Score(case.name, case.spec.group, case.spec.ext, bound_us, case.spec.suite)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.savez(folder / "in.npz", allow_pickle=False, **inputs, **case.spec.sizes)
            np.savez(folder / "expected.npz", allow_pickle=False, **expected)
            if self.tcomp:
                with attempt(score, "tcomp"):
                    self.tcomp.check(case, folder, expected)
            self.build(case, entries, folder, score)
            self.race(case, folder, score)
        return score

    def build(self, case: Case, entries: list[str], folder: Path, score: Score) -> None:
        loaded = set()
        for entry in entries:
            peer = self.peers[peer_of(entry)]
            with attempt(score, entry):
                if peer.process not in loaded:
                    peer.ask("load", case.program, folder)
                    loaded.add(peer.process)
                if seconds := peer.ask("build", entry):
                    score.compile_ms[entry] = seconds * 1e3

    def race(self, case: Case, folder: Path, score: Score) -> None:
        compiles, busy, benched = [], [], set()
        for number in range(self.rounds):
            players = [player for player in score.rounds_us if player not in benched]
            for player in reversed(players) if number % 2 else players:
                busy.append(others_running())
                score.disturbed = statistics.mean(busy)
                with attempt(score, player):
                    if self.tcomp and player == "tcomp":
                        median_us, compile_ms = self.tcomp.time(case, folder, ROUND_SECONDS)
                        compiles.append(compile_ms)
                        score.compile_ms[player] = statistics.median(compiles)
                    else:
                        median_us = self.peers[peer_of(player)].ask("time", player, ROUND_SECONDS)
                    score.rounds_us[player].append(median_us)
            benched = score.ranking().keys() - score.within(OUTCLASSED)
