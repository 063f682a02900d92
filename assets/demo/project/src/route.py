"""A route is a list of pitches."""

from dataclasses import dataclass


@dataclass
class Pitch:
    name: str
    metres: int
    grade: int


def minutes(route: list[Pitch]) -> int:
    # Harder pitches take longer, and each belay takes ten minutes to build.
    return sum(p.metres * p.grade // 6 + 10 for p in route)
