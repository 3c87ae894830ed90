"""Align the edges of two pictures of one scene, whatever their bands."""

from dataclasses import dataclass

import cv2
import numpy as np

from polar_vehicle_detection.geometry.registration.homography import (
    apply_homography,
    cell_centres,
    stretch,
)

WORKING_WIDTH = 640
# Edges are aligned coarse to fine: (shrink factor, blur in the shrunken pixels).
LEVELS = ((4, 1.5), (2, 1.5), (1, 1.5), (1, 0.8))
ITERATIONS = 10
# Gradients under this many times the picture's median count as noise.
EDGE_FLOOR = 1.5
ANCHOR_GRID = (16, 12)


@dataclass(frozen=True)
class EdgeAlignment:
    homography: np.ndarray  # primary from source
    agreement: float  # the correlation of the aligned edges
    anchors: np.ndarray  # (N, 2) primary pixels
    anchor_shares: np.ndarray  # each anchor's share of the edges that both pictures show


def _edge_field(picture: np.ndarray, blur: float) -> np.ndarray:
    """Return (cos 2a, sin 2a) of the gradient's angle a, faded where the gradient is noise.

    Doubling the angle makes an edge look the same whichever side of it is the brighter.
    """
    smooth = cv2.GaussianBlur(picture, (0, 0), 0.8)
    across, down = cv2.Scharr(smooth, cv2.CV_32F, 1, 0), cv2.Scharr(smooth, cv2.CV_32F, 0, 1)
    power = across**2 + down**2
    floor = EDGE_FLOOR**2 * np.median(power[::2, ::2]) + 1e-4 * power.mean() + 1e-30
    field = np.dstack([across**2 - down**2, 2 * across * down]) / (power + floor)[..., None]
    # Without its local mean, a field matches by where edges are and not by which way most run.
    return cv2.GaussianBlur(field, (0, 0), blur) - cv2.blur(field, (int(10 * blur) | 1,) * 2)


class _EdgeLevel:
    """Both pictures' edges at one scale, in the primary's view."""

    def __init__(self, source: np.ndarray, primary: np.ndarray, shrink: float, blur: float) -> None:
        self.blur = blur
        self.size = (round(primary.shape[1] / shrink), round(primary.shape[0] / shrink))
        self.from_primary = stretch((primary.shape[1], primary.shape[0]), self.size)
        self.source = source
        self.target = _edge_field(
            cv2.resize(primary, self.size, interpolation=cv2.INTER_AREA), blur
        )

    def warped(self, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the source's edge field, and where it can be compared."""
        warp = self.from_primary @ homography
        centre = np.divide(self.source.shape[::-1], 2)
        step = np.diff(apply_homography(warp, np.array([centre, centre + 1])), axis=0)
        source = cv2.GaussianBlur(self.source, (0, 0), 0.5 / float(np.linalg.norm(step)))
        picture = cv2.warpPerspective(source, warp, self.size, borderMode=cv2.BORDER_REPLICATE)
        seen = cv2.warpPerspective(np.ones(source.shape, np.uint8), warp, self.size)
        margin = np.ones((int(6 * self.blur) | 1,) * 2, np.uint8)
        seen = cv2.erode(seen, margin, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        return _edge_field(picture, self.blur), seen > 0

    def agreement(self, homography: np.ndarray) -> float:
        field, seen = self.warped(homography)
        ours, theirs = field[seen].ravel(), self.target[seen].ravel()
        return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-30))

    def step(self, homography: np.ndarray) -> np.ndarray:
        """Take a Gauss-Newton step on the fields' squared difference, where they are alike."""
        field, seen = self.warped(homography)

        def local_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            product = first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1]
            return cv2.blur(product, (int(10 * self.blur) | 1,) * 2)

        # An edge that only one band shows must not pull.
        energy = local_product(field, field) + local_product(self.target, self.target)
        likeness = 2 * local_product(field, self.target) / (energy + 1e-6)
        seen &= likeness > 0.1
        mean = (field + self.target) / 2
        half = max(self.size) / 2
        across, down = (
            cv2.Sobel(mean, cv2.CV_32F, *order, scale=half / 8)[seen] for order in ((1, 0), (0, 1))
        )
        y, x = (np.stack(np.nonzero(seen))[..., None] / half - 1).astype(np.float32)
        radial = -(across * x + down * y)
        columns = [across * x, across * y, across, down * x, down * y, down, radial * x, radial * y]
        weight = likeness[seen][:, None]
        jacobian = (np.stack(columns) * weight).reshape(8, -1).astype(float)
        difference = ((field - self.target)[seen] * weight).ravel()
        change = np.linalg.lstsq(jacobian @ jacobian.T, jacobian @ difference, rcond=1e-6)[0]
        to_unit = np.array([[1 / half, 0, -1], [0, 1 / half, -1], [0, 0, 1]]) @ self.from_primary
        update = np.eye(3) + np.append(change, 0).reshape(3, 3)
        return np.linalg.inv(to_unit) @ update @ to_unit @ homography


def align_edges(source: np.ndarray, primary: np.ndarray, homography: np.ndarray) -> EdgeAlignment:
    """Refine a homography that is good to some pixels, on grey pictures of the same moment."""
    source, primary = source.astype(np.float32), primary.astype(np.float32)
    base = max(primary.shape[1] / WORKING_WIDTH, 1)
    for shrink, blur in LEVELS:
        level = _EdgeLevel(source, primary, base * shrink, blur)
        moved = homography
        for _ in range(ITERATIONS):
            moved = level.step(moved)
        homography = max(homography, moved, key=level.agreement)

    field, seen = level.warped(homography)
    shared = (field * level.target).sum(axis=2) * seen
    shares = np.maximum(cv2.resize(shared, ANCHOR_GRID, interpolation=cv2.INTER_AREA), 0).ravel()
    anchors = cell_centres(ANCHOR_GRID, (primary.shape[1], primary.shape[0]))
    agreement = level.agreement(homography)
    return EdgeAlignment(homography, agreement, anchors, shares / (shares.sum() + 1e-30))
