"""How large vehicles are, and what that adds to a filter's knowledge of one.

A filter holds a vehicle's size as its *form*: 1 / height, length / height and width / height. It
starts from one broad prior that covers every type. Each type's own prior is applied only to the
output, so a change of type reweighs the estimate and never corrupts it.
"""

import numpy as np

# Length, width and height, and their spread as a share of each. Rows follow VEHICLE_TYPES.
SIZES_M = np.array([[4.0, 1.67, 1.5], [4.6, 1.85, 1.75], [5.3, 1.97, 2.25], [9.5, 2.5, 3.3]])
SPREADS = np.array([[0.1, 0.07, 0.065], [0.09, 0.07, 0.07], [0.13, 0.08, 0.12], [0.3, 0.08, 0.15]])
SHARES_OF_TRAFFIC = np.array([0.75, 0.14, 0.08, 0.03])
BROAD_FORM = np.array([0.6, 2.6, 1.08])
BROAD_COVARIANCE = np.diag([0.25, 0.4, 0.15]) ** 2
# No vehicle has just the outline that is fitted to it, nor any detector just its box.
OUTLINE_COVARIANCE = np.diag([0.0, 0.5, 0.07]) ** 2

FORMS = np.column_stack([np.ones(4), SIZES_M[:, :2]]) / SIZES_M[:, 2:]
_SLOPES = FORMS[:, :, None] * np.array([[0, 0, -1], [1, 0, -1], [0, 1, -1]]) * SPREADS[:, None]
_PRECISIONS = np.linalg.inv(_SLOPES @ _SLOPES.swapaxes(1, 2) + OUTLINE_COVARIANCE)
_INFORMATION = np.einsum("kij,kj->ki", _PRECISIONS, FORMS)
_LOG_SCALES = (np.linalg.slogdet(_PRECISIONS)[1] - (_INFORMATION * FORMS).sum(axis=1)) / 2
_MORE_PRECISION = _PRECISIONS - np.linalg.inv(BROAD_COVARIANCE)
_MORE_INFORMATION = _INFORMATION - np.linalg.solve(BROAD_COVARIANCE, BROAD_FORM)


def under_each_type(
    form: np.ndarray, precision: np.ndarray, ground_scale: np.ndarray, ground_precision: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Swap the broad prior of (N, M, 3) forms for each type's, and add N ground contacts.

    Return the new forms (N, M, 4, 3), their covariances, and each type's log likelihood.
    """
    information = (precision @ form[..., None])[..., 0]
    typed_information = information[..., None, :] + _MORE_INFORMATION
    typed_precision = precision[..., None, :, :] + _MORE_PRECISION
    typed_information[..., 0] += (ground_scale * ground_precision)[:, None, None]
    typed_precision[..., 0, 0] += ground_precision[:, None, None]
    covariances = np.linalg.inv(typed_precision)
    forms = (covariances @ typed_information[..., None])[..., 0]
    fit = (forms * typed_information).sum(axis=-1) - (form * information).sum(axis=-1)[..., None]
    volume = np.log(np.linalg.det(covariances) * np.linalg.det(precision)[..., None])
    return forms, covariances, (fit + volume) / 2 + _LOG_SCALES


def typical_form(types: np.ndarray) -> np.ndarray:
    """Return the likeliest form for each row of type probabilities."""
    weights = (types * SHARES_OF_TRAFFIC) ** 2
    return weights @ FORMS / weights.sum(axis=1, keepdims=True)


def roof_share(inverse_height: np.ndarray) -> np.ndarray:
    """Return the roof's share of the length: about half on a car, and all of it on a lorry."""
    return np.interp(inverse_height, (0.38, 0.58), (1.0, 0.6))
