"""Decode with OpenCV: seek to the first frame by its number, and grab those that follow."""

from typing import Any

import cv2
import numpy as np

cv2.setNumThreads(1)


def decode(path: str, numbers: list[int], size: int) -> Any:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        capture.set(cv2.CAP_PROP_POS_FRAMES, numbers[0])
        frames = []
        for number in range(numbers[0], numbers[-1] + 1):
            if not capture.grab():
                raise ValueError(f"OpenCV gave no frame {number}")
            if number in numbers:
                scaled = cv2.resize(capture.retrieve()[1], (size, size), interpolation=cv2.INTER_AREA)
                frames.append(cv2.cvtColor(scaled, cv2.COLOR_BGR2RGB))
    finally:
        capture.release()
    return np.stack(frames)
