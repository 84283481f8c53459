"""Runs scikit-learn unchanged on tensord's arrays: PCA, and then a linear discriminant, on the digits.

Usage: sklearn_digits.py URL
"""

import os
import sys

os.environ["SCIPY_ARRAY_API"] = "1"  # before SciPy is imported

import sklearn
import tensord
import tensord.array_api as xp
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sklearn.set_config(array_api_dispatch=True)
    with tensord.Client(sys.argv[1]).session() as session:
        images, labels = (xp.asarray(data, device=session) for data in load_digits(return_X_y=True))
        train, test, train_labels, test_labels = train_test_split(images, labels, random_state=0)
        model = make_pipeline(PCA(30), LinearDiscriminantAnalysis()).fit(train, train_labels)
        predicted = model.predict(test)  # an array in the session, as the model's own are
        print(f"variance kept: {xp.sum(model[0].explained_variance_ratio_):.6f}")
        print(f"held-out accuracy: {xp.mean(predicted == test_labels):.6f}")
