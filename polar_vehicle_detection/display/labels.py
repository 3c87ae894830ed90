"""Text on a picture, placed so that no label covers another."""

import cv2
import numpy as np

WHITE, GREY, DARK, RED = (255, 255, 255), (110, 110, 110), (28, 28, 28), (80, 80, 255)
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42
LINE_PX = 15
MAX_LINES_AWAY = 8  # a label any further from its box would be no help


class Labels:
    """Writes on one picture, and remembers where."""

    def __init__(self, picture: np.ndarray) -> None:
        self._picture = picture
        self.taken: list[tuple[int, int, int, int]] = []

    def write(self, text: str, corner: tuple[int, int], colour: tuple[int, ...] = WHITE) -> None:
        """`corner` is the top left."""
        (x, y), right = corner, corner[0] + _width_px(text)
        self.taken.append((x, y, right, y + LINE_PX))
        cv2.rectangle(self._picture, corner, (right - 1, y + LINE_PX - 1), DARK, cv2.FILLED)
        cv2.putText(self._picture, text, (x + 2, y + 11), FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)

    def attach(self, text: str, box: list[int], colour: tuple[int, ...]) -> None:
        """Write above or below a box, in the nearest free place. A crowded label is left out."""
        (height, width), size = self._picture.shape[:2], _width_px(text)
        x = max(min(box[0], width - size), 0)
        for away in range(MAX_LINES_AWAY):
            above, below = box[1] - (away + 1) * LINE_PX, box[3] + away * LINE_PX + 1
            inside = max(box[1], 0) + away * LINE_PX
            for y in (above, below) if above >= 0 else (inside, below):
                if y <= height - LINE_PX and not any(
                    x < x2 and x1 < x + size and y < y2 and y1 < y + LINE_PX
                    for x1, y1, x2, y2 in self.taken
                ):
                    left = max(box[0], 0)
                    cv2.line(self._picture, (left, y), (left, box[1]), colour)
                    # Video halves the resolution of colour, so the text is white, on a rule.
                    self.write(text, (x, y))
                    foot = y + LINE_PX - 1
                    cv2.line(self._picture, (x, foot), (x + size - 1, foot), colour)
                    return


def _width_px(text: str) -> int:
    return cv2.getTextSize(text, FONT, FONT_SCALE, 1)[0][0] + 4
