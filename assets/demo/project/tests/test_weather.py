from src.weather import is_safe


def test_turns_back_in_a_gale():
    assert not is_safe(wind_kmh=80, storm_in_hours=12, needed_hours=3)
