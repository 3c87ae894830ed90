"""Turn the rasteriser's samples into Stokes radiance, or into visible colour.

A surface of radiance B that mirrors surroundings of radiance E gives (thesis 2.38)

    I = B + (rho_s + rho_p) / 2 (E - B),    L_s - L_p = (rho_s - rho_p) / 2 (E - B),

where s lies across the plane of incidence. Radiance is relative to a black body at 20 C.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from polar_vehicle_detection.compiled.jit import kernel
from polar_vehicle_detection.simulation.materials import (
    BLUE,
    COSINE_STEPS,
    DIFFUSE,
    FINISH,
    GLOW,
    GREEN,
    MOTTLE,
    POLARISED,
    RED,
    SLOPE,
    SPECULAR,
    STORAGE,
    SUN_GAIN,
)
from polar_vehicle_detection.simulation.texture import noise_at
from polar_vehicle_detection.simulation.weather import Weather

COLDEST_K, HOTTEST_K = 200, 500
SKY_STEPS = 256
SHADOW_TEXEL_M = 0.15
HAZE_M = 2500.0  # the air hides half of what is this far away
FINE_TEXEL_M, COARSE_OCTAVES = 0.035, 3.4
ROOFING_M = 3.0  # a thing this low, such as a car's floor, hides the sky from the ground
GROUND_M = 0.05  # a level surface below this mirrors the scene itself


class Surfaces(NamedTuple):
    vertices: np.ndarray  # columns 0 to 2 are the position, 3 to 5 the normal, and 6 the heat
    materials: np.ndarray
    parts: np.ndarray  # for each triangle; samples of one part in one pixel are shaded once
    bodies: np.ndarray  # for each triangle
    moving: np.ndarray  # for each body


class Surroundings(NamedTuple):
    planck: np.ndarray  # radiance for each kelvin from COLDEST_K
    reflectance: np.ndarray
    tile: np.ndarray
    sky: np.ndarray  # emissivity by the sine of the elevation
    skyline: np.ndarray  # (2, metres along the street): heights on its right and left
    street_half_width_m: float
    corner_x_m: float  # where the skyline and the shadow map start
    corner_y_m: float


@njit(fastmath=True, inline="always")
def _between(table: np.ndarray, position: float) -> float:
    position = min(max(position, 0.0), len(table) - 1.001)
    low = int(position)
    return table[low] + (position - low) * (table[low + 1] - table[low])


@njit(fastmath=True, inline="always")
def _sky_colour(weather: Weather, rise: float, cloud: float) -> tuple[float, float, float]:
    blue = min(weather.sunlight, 1.0) * min(2.5 * max(rise, 0.0) + 0.25, 1.0) * (1 - cloud)
    light = weather.skylight * (1.0 + 0.25 * cloud)
    return light * (1 + 0.2 * blue), light * (1 - 0.35 * blue), light * (1 - 0.7 * blue)


@kernel
def shade(
    triangles: np.ndarray,
    surfaces: Surfaces,
    poses: np.ndarray,
    camera: np.ndarray,
    focal_px: float,
    weather: Weather,
    around: Surroundings,
    shadows: np.ndarray,
    mirror: np.ndarray,
    visible: bool,
) -> np.ndarray:
    """Return I, Q and U (or B, G and R) for each 2x2 block of `triangles`.

    `poses` are rows of x, y, cos yaw and sin yaw; `camera` is world from optical; `mirror` is the
    view reflected in the ground, sharp (channels 0 to 3) and blurred (4 to 7). A fourth channel
    serves that view: it nears 1 where the mirrored thing is close enough to roof the ground over.
    """
    vertices, materials, parts, bodies, moving = surfaces
    planck, reflectance, tile, sky, skyline, street_m, corner_x, corner_y = around
    height, width = triangles.shape[0] // 2, triangles.shape[1] // 2
    picture = np.zeros((height, width, 4), np.float32)
    air = _between(planck, weather.air_k - COLDEST_K)
    ground_k = weather.air_k + weather.stored_k * 0.6 + weather.sun_k * weather.sun_z * 0.6
    ground = _between(planck, ground_k - COLDEST_K)
    walls = _between(planck, (ground_k + weather.air_k) / 2 - COLDEST_K)
    dome = 0.7 * air * sky[SKY_STEPS // 2] + 0.3 * walls
    daylight = weather.skylight + weather.sunlight * weather.sun_z
    headlamps = 1.0 if weather.skylight < 0.1 else 0.0
    ox, oy, oz = camera[0, 3], camera[1, 3], camera[2, 3]
    members, keys = np.empty(4, np.int32), np.empty(4, np.int32)
    for row in range(height):
        for column in range(width):
            for k in range(4):
                members[k] = triangles[2 * row + (k >> 1), 2 * column + (k & 1)]
                keys[k] = parts[members[k]] if members[k] >= 0 else -1
            for k in range(4):
                key, count, across, down = keys[k], 0, 0.0, 0.0
                if key == -2:
                    continue
                for other in range(k, 4):
                    if keys[other] == key:
                        keys[other] = -2
                        count += 1
                        across += other & 1
                        down += other >> 1
                weight, triangle = count / 4, members[k]
                cx = (column + 0.25 + 0.5 * across / count - width / 2) / focal_px
                cy = (row + 0.25 + 0.5 * down / count - height / 2) / focal_px
                cz = 1 / math.sqrt(cx * cx + cy * cy + 1)
                cx, cy = cx * cz, cy * cz
                dx = camera[0, 0] * cx + camera[0, 1] * cy + camera[0, 2] * cz
                dy = camera[1, 0] * cx + camera[1, 1] * cy + camera[1, 2] * cz
                dz = camera[2, 0] * cx + camera[2, 1] * cy + camera[2, 2] * cz

                if triangle < 0:
                    spread = 22 / (abs(dz) + 0.15)
                    cloud = noise_at(tile, dx * spread + weather.air_k * 50, dy * spread, 1.5)
                    cloud = min(max(cloud, 0.0), 1.0)
                    if visible:
                        a, b, c = _sky_colour(weather, dz, cloud)
                    else:
                        clear = _between(sky, dz * SKY_STEPS)
                        a, b, c = air * (clear + (1 - clear) * 2 * weather.cloud * cloud), 0.0, 0.0
                    picture[row, column, 0] += weight * a
                    picture[row, column, 1] += weight * b
                    picture[row, column, 2] += weight * c
                    continue

                # Meet the triangle in its body's frame (Moller and Trumbore).
                t, body = np.uint32(triangle), np.uint32(bodies[triangle])
                cos, sin = poses[body, 2], poses[body, 3]
                lx, ly = cos * dx + sin * dy, cos * dy - sin * dx
                x0, y0, z0 = vertices[t, 0, 0], vertices[t, 0, 1], vertices[t, 0, 2]
                tx = cos * (ox - poses[body, 0]) + sin * (oy - poses[body, 1]) - x0
                ty = cos * (oy - poses[body, 1]) - sin * (ox - poses[body, 0]) - y0
                tz = oz - z0
                ax, ay, az = vertices[t, 1, 0] - x0, vertices[t, 1, 1] - y0, vertices[t, 1, 2] - z0
                bx, by, bz = vertices[t, 2, 0] - x0, vertices[t, 2, 1] - y0, vertices[t, 2, 2] - z0
                hx, hy, hz = ly * bz - dz * by, dz * bx - lx * bz, lx * by - ly * bx
                qx, qy, qz = ty * az - tz * ay, tz * ax - tx * az, tx * ay - ty * ax
                inverse = 1 / (ax * hx + ay * hy + az * hz + 1e-20)
                u = min(max((tx * hx + ty * hy + tz * hz) * inverse, -0.5), 1.5)
                v = min(max((lx * qx + ly * qy + dz * qz) * inverse, -0.5), 1.5)
                w = 1 - u - v
                x, y, z = x0 + u * ax + v * bx, y0 + u * ay + v * by, z0 + u * az + v * bz
                mx = w * vertices[t, 0, 3] + u * vertices[t, 1, 3] + v * vertices[t, 2, 3]
                my = w * vertices[t, 0, 4] + u * vertices[t, 1, 4] + v * vertices[t, 2, 4]
                nz = w * vertices[t, 0, 5] + u * vertices[t, 1, 5] + v * vertices[t, 2, 5]
                heat = w * vertices[t, 0, 6] + u * vertices[t, 1, 6] + v * vertices[t, 2, 6]
                scale = 1 / math.sqrt(mx * mx + my * my + nz * nz + 1e-20)
                if mx * lx + my * ly + nz * dz > 0:
                    scale = -scale
                mx, my, nz = mx * scale, my * scale, nz * scale
                nx, ny = cos * mx - sin * my, sin * mx + cos * my
                cos_incidence = min(-(nx * dx + ny * dy + nz * dz), 1.0)
                px, py = poses[body, 0] + cos * x - sin * y, poses[body, 1] + sin * x + cos * y
                distance = math.sqrt((px - ox) ** 2 + (py - oy) ** 2 + (z - oz) ** 2)

                footprint = distance / (focal_px * FINE_TEXEL_M * (0.02 + 1.3 * cos_incidence))
                level = math.log2(np.float32(footprint + 1e-6))
                # Skewed axes give every face of a box a texture without seams.
                tu = (x + 0.5 * (y - z)) / FINE_TEXEL_M + 37.0 * body
                tv = 0.87 * (y + z) / FINE_TEXEL_M
                shrink = 2.0**-COARSE_OCTAVES
                fine = noise_at(tile, tu, tv, level)
                coarse = noise_at(tile, tv * shrink, tu * shrink, level - COARSE_OCTAVES)

                sun = max(nx * weather.sun_x + ny * weather.sun_y + nz * weather.sun_z, 0.0)
                if sun > 0 and weather.sun_k > 0 and (visible or not moving[body]):
                    sun *= _sunlit(
                        shadows, weather, px + 0.2 * nx, py + 0.2 * ny, z, corner_x, corner_y
                    )

                finish, step = int(materials[t, FINISH]), int(cos_incidence * COSINE_STEPS + 0.5)
                specular, slope = (
                    reflectance[finish, step, SPECULAR],
                    reflectance[finish, step, SLOPE],
                )
                rx, ry, rz = (
                    dx + 2 * cos_incidence * nx,
                    dy + 2 * cos_incidence * ny,
                    dz + 2 * cos_incidence * nz,
                )
                on_ground = z < GROUND_M and nz > 0.99 and mirror.shape[0] == height
                open_sky = 0.0
                if rz > 0 and not on_ground:
                    reach = max(street_m - (py if ry > 0 else -py), 3.0) / (abs(ry) + 0.02)
                    along = min(max(px + reach * rx - corner_x, 0.0), skyline.shape[1] - 1.001)
                    side, metre = int(ry > 0), int(along)
                    roof = skyline[side, metre]
                    roof += (along - metre) * (skyline[side, metre + 1] - roof)
                    open_sky = 0.5 + (rz - (roof - z) / reach) / (0.08 + 2 * slope)
                    open_sky = min(max(open_sky, 0.0), 1.0)
                downward = min(max(0.5 - rz / (0.04 + 2 * slope), 0.0), 1.0)
                haze = distance / (distance + HAZE_M)
                rough = 4 if slope > 0.1 else 0
                roofed = mirror[row, column, 3] if on_ground else 0.0
                picture[row, column, 3] += weight / (1 + (z / (ROOFING_M * dz + 1e-9)) ** 2)

                if visible:
                    light = weather.skylight * (0.7 + 0.3 * nz) * (1 - 0.75 * roofed)
                    light += weather.sunlight * sun
                    light += headlamps * cos_incidence**0.25 * 40 / (distance * distance + 90)
                    light *= max(1 + materials[t, MOTTLE] * (0.13 * fine + 0.1 * coarse), 0.1)
                    light += materials[t, GLOW]
                    gloss = (0.04 + 0.7 * (1 - cos_incidence) ** 5) * max(1 - 3.3 * slope, 0.0)
                    if on_ground:
                        a, b = mirror[row, column, rough], mirror[row, column, rough + 1]
                        c = mirror[row, column, rough + 2]
                    else:
                        a, b, c = _sky_colour(weather, rz, 0.0)
                        dull = (1 - open_sky) * daylight * (0.14 - 0.06 * downward)
                        a, b, c = a * open_sky + dull, b * open_sky + dull, c * open_sky + dull
                    veil = 2 * haze * weather.skylight
                    a = materials[t, BLUE] * light * (1 - gloss) + gloss * a + veil
                    b = materials[t, GREEN] * light * (1 - gloss) + gloss * b + veil * 0.9
                    c = materials[t, RED] * light * (1 - gloss) + gloss * c + veil * 0.8
                else:
                    storage = materials[t, STORAGE]
                    if storage < 0:
                        storage *= 0.3 + 0.7 * max(nz, 0.0)
                    passive = weather.stored_k * storage
                    passive += weather.sun_k * materials[t, SUN_GAIN] * (0.15 + 0.85 * sun)
                    # The wind of its own motion holds a body near the air's temperature.
                    kelvin = weather.air_k + heat + passive * (0.7 if moving[body] else 1.0)
                    mottle = (weather.mottle_k + 0.1 * heat) * materials[t, MOTTLE]
                    kelvin += mottle * (0.4 * fine + 0.8 * coarse)
                    own = _between(planck, kelvin - COLDEST_K)
                    diffuse = ground + (0.5 + 0.5 * nz) * (dome - ground)
                    if on_ground:
                        mirrored = mirror[row, column, rough]
                        diffuse += roofed * (mirror[row, column, 0] - diffuse)
                        # Tilted facets see past the mirror image, to what is overhead.
                        mirrored += min(1.3 * slope, 1.0) * (diffuse - mirrored)
                    else:
                        mirrored = air * _between(sky, (rz + 0.5 * slope) * SKY_STEPS)
                        mirrored = walls + open_sky * (mirrored - walls)
                        mirrored += downward * (ground - mirrored)
                    a = own + specular * (mirrored - own)
                    a += reflectance[finish, step, DIFFUSE] * (diffuse - own)
                    a += haze * (air - a)
                    excess = reflectance[finish, step, POLARISED] * (mirrored - own) * (1 - haze)
                    # The s direction, turned with the ray on to the optical axis.
                    sx, sy, sz = dy * nz - dz * ny, dz * nx - dx * nz, dx * ny - dy * nx
                    ahead = (camera[0, 2] * sx + camera[1, 2] * sy + camera[2, 2] * sz) / (1 + cz)
                    right = camera[0, 0] * sx + camera[1, 0] * sy + camera[2, 0] * sz - ahead * cx
                    up = ahead * cy - (camera[0, 1] * sx + camera[1, 1] * sy + camera[2, 1] * sz)
                    excess /= right * right + up * up + 1e-12
                    b, c = excess * (right * right - up * up), excess * 2 * right * up
                picture[row, column, 0] += weight * a
                picture[row, column, 1] += weight * b
                picture[row, column, 2] += weight * c
    return picture


@njit(fastmath=True, inline="always")
def _sunlit(
    shadows: np.ndarray,
    weather: Weather,
    x: float,
    y: float,
    z: float,
    corner_x: float,
    corner_y: float,
) -> float:
    """`shadows` holds the height of the highest thing on each sunbeam, where that meets z = 0."""
    u = (x - z * weather.sun_x / weather.sun_z - corner_x) / SHADOW_TEXEL_M - 0.5
    v = (y - z * weather.sun_y / weather.sun_z - corner_y) / SHADOW_TEXEL_M - 0.5
    if not (0 <= u < shadows.shape[1] - 1 and 0 <= v < shadows.shape[0] - 1):
        return 1.0
    column, row = int(u), int(v)
    lit = 0.0
    for k in range(4):
        share = (u - column if k & 1 else 1 - u + column) * (v - row if k >> 1 else 1 - v + row)
        lit += share * (shadows[row + (k >> 1), column + (k & 1)] < z + 0.35)
    return lit
