"""Sun time, in which every day's sunrise is at 6 and its sunset at 18."""

import math
from datetime import datetime, timezone

_J2000 = datetime(2000, 1, 1, 12, tzinfo=timezone.utc)
_HORIZON = math.radians(-0.833)  # the sun's centre as its rim rises, with refraction
_TILT = math.radians(23.439)


def sun_time(moment: datetime, latitude: float, longitude: float) -> float | None:
    """In hours. `moment` has its zone. None in a polar day or night."""
    days = (moment - _J2000).total_seconds() / 86400
    # The Astronomical Almanac's short formulae, which are good to a minute.
    mean, anomaly = 280.460 + 0.9856474 * days, math.radians(357.528 + 0.9856003 * days)
    along = math.radians(mean + 1.915 * math.sin(anomaly) + 0.020 * math.sin(2 * anomaly))
    declination = math.asin(math.sin(_TILT) * math.sin(along))
    ascension = math.degrees(math.atan2(math.cos(_TILT) * math.sin(along), math.cos(along)))
    hour_angle = (360 * days + mean - ascension + longitude + 180) % 360 - 180
    phi = math.radians(latitude)
    cosine = math.sin(_HORIZON) - math.sin(phi) * math.sin(declination)
    cosine /= math.cos(phi) * math.cos(declination)
    if abs(cosine) >= 1:
        return None
    sunset, away = math.degrees(math.acos(cosine)), abs(hour_angle)
    from_noon = 6 * away / sunset if away <= sunset else 6 + 6 * (away - sunset) / (180 - sunset)
    return (12 + math.copysign(from_noon, hour_angle)) % 24
