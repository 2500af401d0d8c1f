"""Measurements of the 68 landmarks, in units of interocular distance. Left and right are the subject's."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from core.faces.measurements import FaceMeasurements

# Satisfaction paper, Table 1. The pairs are as printed; the names describe the landmarks that they actually connect.
PAPER_DISTANCES = {
    "Mouth width": (48, 54),
    "Mouth height": (51, 57),
    "Chin to mouth": (8, 57),
    "Chin to nose": (8, 30),
    "Right brow width": (17, 21),
    "Left brow width": (22, 26),
    "Left eye width": (42, 45),
    "Right eye width": (36, 39),
    "Left eye height, inner": (43, 47),
    "Left eye height, outer": (44, 46),
    "Right eye height, outer": (37, 41),
    "Right eye height, inner": (38, 40),
    "Right outer brow to left inner eye": (17, 42),
    "Left outer brow to right inner eye": (26, 39),
    "Left inner brow to right outer eye": (22, 36),
    "Right inner brow to left outer eye": (21, 45),
    "Nose to left eye": (45, 30),
    "Nose to right eye": (36, 30),
}
KEY_POINTS = (0, 4, 8, 12, 16, 17, 21, 22, 26, 27, 30, 36, 39, 42, 45, 48, 51, 54, 57)
KEY_POINT_PAIRS = [pair for pair in combinations(KEY_POINTS, 2) if pair != (36, 45)]
"""170 pairs. The outer eye corners are excluded, because their distance is nearly the unit of length."""
SHAPE_MODE_COUNT = 20
PROCRUSTES_ITERATIONS = 3


def normalize_landmarks(points: np.ndarray) -> np.ndarray:
    """Return `points` translated, rotated and scaled so that the eye centers are at -0.5 and 0.5."""
    right, left = (points[:, eye].mean(axis=1, keepdims=True) for eye in (slice(36, 42), slice(42, 48)))
    return (points - (left + right) / 2) / (left - right)


def compute_landmark_distances(points: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    """Return the normalized distances between `pairs` of landmarks in `points`, as faces × pairs."""
    first, second = np.array(pairs).T
    normalized = normalize_landmarks(points)
    first_points, second_points = normalized[:, first], normalized[:, second]
    return abs(first_points - second_points)


def compute_paper_distances(points: np.ndarray) -> np.ndarray:
    """Return the 18 `PAPER_DISTANCES` for each face in `points`."""
    return compute_landmark_distances(points, list(PAPER_DISTANCES.values()))


def compute_landmark_coordinates(points: np.ndarray) -> np.ndarray:
    """Return the normalized x coordinates of `points`, followed by the y coordinates, with one row per face."""
    normalized = normalize_landmarks(points)
    return np.hstack([normalized.real, normalized.imag])


def compute_face_attributes(faces: FaceMeasurements) -> pd.DataFrame:
    """Return 16 named attributes of `faces`. Each is a geometric measurement, not an inference about the person."""
    normalized = normalize_landmarks(faces.points)

    def measure_distance(first: int, second: int) -> np.ndarray:
        first_points, second_points = normalized[:, first], normalized[:, second]
        return abs(first_points - second_points)

    def measure_mean_y(*indices: int) -> np.ndarray:
        return normalized[:, indices].imag.mean(axis=1)

    return pd.DataFrame(
        {
            "Smile": measure_mean_y(51, 62, 66, 57) - measure_mean_y(48, 54),
            "Mouth width": measure_distance(48, 54),
            "Mouth openness": measure_distance(62, 66),
            "Mouth slant": measure_mean_y(54) - measure_mean_y(48),
            "Left eye openness": (measure_distance(43, 47) + measure_distance(44, 46)) / 2,
            "Right eye openness": (measure_distance(37, 41) + measure_distance(38, 40)) / 2,
            "Brow raise": -measure_mean_y(*range(17, 27)),
            "Brow slant": measure_mean_y(21, 22) - measure_mean_y(17, 26),
            "Brow gap": measure_distance(21, 22),
            "Head turn": (measure_distance(30, 0) - measure_distance(30, 16)) / measure_distance(0, 16),
            "Head nod": measure_mean_y(30) - measure_mean_y(1, 15),
            "Head tilt": faces.tilt,
            "Face length": measure_distance(27, 8) / measure_distance(0, 16),
            "Jaw width": measure_distance(4, 12) / measure_distance(0, 16),
            "Chin length": measure_distance(57, 8),
            "Eye spacing": measure_distance(39, 42) / measure_distance(0, 16),
        }
    )


@dataclass(frozen=True)
class ShapeModel:
    """A point-distribution model: the mean shape by Procrustes alignment, and its modes by PCA."""

    mean: np.ndarray
    """The x and y coordinates, with one row per landmark."""
    modes: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        """Return the shape model fitted on the landmarks `points`."""
        centered = points - points.mean(axis=1, keepdims=True)
        mean = centered.mean(axis=0)
        for _ in range(PROCRUSTES_ITERATIONS):
            mean = (centered / _estimate_poses(centered, mean)).mean(axis=0)
            mean /= np.linalg.norm(mean)
        _, eigenvectors = np.linalg.eigh(np.cov(_compute_residuals(centered, mean), rowvar=False))
        return cls(np.c_[mean.real, mean.imag], eigenvectors[:, ::-1][:, :SHAPE_MODE_COUNT].copy())

    def compute_parameters(self, points: np.ndarray) -> np.ndarray:
        """Return, per face in `points`, four rigid parameters (x, y, scale, rotation) and each mode's coefficient."""
        mean, centroid = self.mean @ [1, 1j], points.mean(axis=1, keepdims=True)
        pose = _estimate_poses(points - centroid, mean)
        rigid = [centroid.real, centroid.imag, np.abs(pose), np.angle(pose)]
        return np.hstack([*rigid, _compute_residuals(points - centroid, mean) @ self.modes])


def _estimate_poses(centered: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the rotation and scale that best align `mean` with each shape in `centered`."""
    return (centered @ mean.conj() / np.vdot(mean, mean).real)[:, None]


def _compute_residuals(centered: np.ndarray, mean: np.ndarray) -> np.ndarray:
    residuals = centered / _estimate_poses(centered, mean) - mean
    return np.hstack([residuals.real, residuals.imag])


def compute_descriptors(faces: FaceMeasurements, shape_model: ShapeModel) -> list[np.ndarray]:
    """Return the four numeric views of `faces` from Face to Purchase: FA, PDM, FD and FL.

    PDM uses `shape_model`. The paper's fifth view is the aligned crop.
    """
    points = faces.points
    return [
        compute_face_attributes(faces).to_numpy(),
        shape_model.compute_parameters(points),
        compute_landmark_distances(points, KEY_POINT_PAIRS),
        compute_landmark_coordinates(points),
    ]


def list_descriptor_names(faces: FaceMeasurements) -> list[str]:
    """Return the display name of each column of `compute_descriptors` for `faces`."""
    return [
        *compute_face_attributes(faces[np.arange(1)]),
        *("Shape: place across", "Shape: place down", "Shape: size", "Shape: turn"),
        *(f"Shape: mode {mode}" for mode in range(1, SHAPE_MODE_COUNT + 1)),
        *(f"Distance from point {first} to {second}" for first, second in KEY_POINT_PAIRS),
        *(f"Point {point}, {axis}" for axis in ("across", "down") for point in range(faces.points.shape[1])),
    ]
