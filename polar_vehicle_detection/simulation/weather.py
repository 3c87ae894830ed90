"""The four conditions: how warm things are, and how the sky looks."""

from typing import NamedTuple

import numpy as np


class Weather(NamedTuple):
    air_k: float
    sun_k: float  # the warming of asphalt that faces the sun
    stored_k: float  # the warmth that masonry keeps, and the cooling of a sheet that faces the sky
    mottle_k: float  # the spread of temperature within one surface
    sky_emissivity: float  # at the zenith
    cloud: float  # how much clouds add to it
    sunlight: float  # visible, direct
    skylight: float  # visible, diffuse
    sun_x: float = 0.0
    sun_y: float = 0.0
    sun_z: float = 1.0


CONDITIONS = {
    "day": Weather(291.0, 14.0, 0.5, 1.1, 0.5, 0.2, 1.7, 0.65),
    "night": Weather(283.0, 0.0, 1.7, 0.5, 0.5, 0.15, 0.0, 0.012),
    "overcast": Weather(284.0, 1.5, 0.9, 0.35, 0.86, 0.06, 0.1, 1.1),
    # Dawn or dusk: unheated things pass through the temperature of the air.
    "crossover": Weather(286.0, 0.4, 0.1, 0.35, 0.58, 0.2, 0.25, 0.4),
}


def draw_weather(condition: str, random: np.random.Generator) -> Weather:
    usual = CONDITIONS[condition]
    azimuth = random.uniform(0, 2 * np.pi)
    elevation = np.radians(random.uniform(*((15, 20) if condition == "crossover" else (30, 60))))
    return usual._replace(
        air_k=usual.air_k + random.uniform(-6, 6),
        sun_k=usual.sun_k * random.uniform(0.6, 1.2),
        stored_k=usual.stored_k * random.uniform(0.7, 1.3),
        sky_emissivity=usual.sky_emissivity + random.uniform(-0.06, 0.06),
        sun_x=float(np.cos(azimuth) * np.cos(elevation)),
        sun_y=float(np.sin(azimuth) * np.cos(elevation)),
        sun_z=float(np.sin(elevation)),
    )
