"""A depth-buffer rasteriser: which triangle does each sample see?"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel

NEAR_M = 0.3
# Columns of a body's coverage: the samples it would fill if nothing hid it, and their box.
COUNT, LEFT, TOP, RIGHT, BOTTOM = range(5)


@kernel
def rasterise(
    vertices: np.ndarray,
    spans: np.ndarray,
    projections: np.ndarray,
    counted: np.ndarray,
    inverse_depth: np.ndarray,
    triangles: np.ndarray,
) -> np.ndarray:
    """Draw bodies into `inverse_depth` and `triangles`, and return their coverage.

    Body b owns `vertices[spans[b, 0]:spans[b, 1]]`, which its 3x4 projection takes to
    (u w, v w, w). Sample i spans i to i + 1. Coverage is found for the `counted` bodies only.
    """
    height, width = inverse_depth.shape
    coverage = np.zeros((len(spans), 5), np.int32)
    coverage[:, LEFT], coverage[:, TOP] = width, height
    last_body = np.zeros((height, width) if counted.any() else (1, 1), np.int16)
    seen, polygon = np.empty((3, 3)), np.empty((4, 3))
    for body in range(len(spans)):
        p = projections[body]
        for triangle in range(spans[body, 0], spans[body, 1]):
            for k in range(3):
                x, y = vertices[triangle, k, 0], vertices[triangle, k, 1]
                z = vertices[triangle, k, 2]
                for row in range(3):
                    seen[k, row] = p[row, 0] * x + p[row, 1] * y + p[row, 2] * z + p[row, 3]
            # Cut by the near plane, a triangle has up to four corners.
            corners = 0
            for k in range(3):
                after = k + 1 if k < 2 else 0
                w, w_after = seen[k, 2], seen[after, 2]
                if w >= NEAR_M:
                    near = 1 / w
                    polygon[corners, 0], polygon[corners, 1] = seen[k, 0] * near, seen[k, 1] * near
                    polygon[corners, 2] = near
                    corners += 1
                if (w >= NEAR_M) != (w_after >= NEAR_M):
                    share = (NEAR_M - w) / (w_after - w)
                    for row in range(2):
                        cut = seen[k, row] + share * (seen[after, row] - seen[k, row])
                        polygon[corners, row] = cut / NEAR_M
                    polygon[corners, 2] = 1 / NEAR_M
                    corners += 1
            for k in range(1, corners - 1):
                a, b, c = 0, k, k + 1
                if polygon[a, 1] > polygon[b, 1]:
                    a, b = b, a
                if polygon[b, 1] > polygon[c, 1]:
                    b, c = c, b
                if polygon[a, 1] > polygon[b, 1]:
                    a, b = b, a
                xa, ya, xb, yb = polygon[a, 0], polygon[a, 1], polygon[b, 0], polygon[b, 1]
                xc, yc, za = polygon[c, 0], polygon[c, 1], polygon[a, 2]
                top, bottom = max(math.ceil(ya - 0.5), 0), min(math.ceil(yc - 0.5), height)
                area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
                if top >= bottom or abs(area) < 1e-9:
                    continue
                if max(xa, xb, xc) < 0 or min(xa, xb, xc) > width:
                    continue
                zb, zc = polygon[b, 2] - za, polygon[c, 2] - za
                per_x = (zb * (yc - ya) - zc * (yb - ya)) / area
                per_y = (zc * (xb - xa) - zb * (xc - xa)) / area
                for row in range(top, bottom):
                    v = row + 0.5
                    long = xa + (xc - xa) * (v - ya) / (yc - ya)
                    if v < yb:
                        short = xa + (xb - xa) * (v - ya) / (yb - ya)
                    else:
                        short = xb + (xc - xb) * (v - yb) / (yc - yb)
                    left = max(math.ceil(min(long, short) - 0.5), 0)
                    right = min(math.ceil(max(long, short) - 0.5), width)
                    if left >= right:
                        continue
                    start = za + per_y * (v - ya) + per_x * (0.5 - xa)
                    # Unsigned indices need no wrap-around check, so the loop is vectorised.
                    for column in range(np.uint32(left), np.uint32(right)):
                        value = np.float32(start + per_x * column)
                        before, owner = inverse_depth[row, column], triangles[row, column]
                        inverse_depth[row, column] = max(value, before)
                        triangles[row, column] = np.int32(triangle) if value > before else owner
                    if counted[body]:
                        for sample in range(left, right):
                            coverage[body, COUNT] += last_body[row, sample] != body + 1
                            last_body[row, sample] = body + 1
                        coverage[body, LEFT] = min(coverage[body, LEFT], left)
                        coverage[body, RIGHT] = max(coverage[body, RIGHT], right)
                        coverage[body, TOP] = min(coverage[body, TOP], row)
                        coverage[body, BOTTOM] = max(coverage[body, BOTTOM], row + 1)
    return coverage
