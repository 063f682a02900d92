"""When to turn back."""

MAX_WIND_KMH = 45


def is_safe(wind_kmh: float, storm_in_hours: float, needed_hours: float) -> bool:
    return wind_kmh <= MAX_WIND_KMH and storm_in_hours > 2 * needed_hours
