"""scikit-learn's bundled images of handwritten digits: `python examples/vae/make_data.py` writes `data.csv`."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits


def columns(images):
    return {f"pixel_{number:02}": column for number, column in enumerate(images.T)}


if __name__ == "__main__":
    images = load_digits().data
    np.savetxt(Path(__file__).with_name("data.csv"), images, "%d", ",", header=",".join(columns(images)), comments="")
