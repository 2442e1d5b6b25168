"""Imports what the project deep-belief-network imports from numpy, scipy and scikit-learn, and uses each once."""

import numpy as np
from scipy.stats import truncnorm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.datasets import load_digits
from sklearn.metrics.classification import accuracy_score
from sklearn.model_selection import train_test_split


class NearestMean(BaseEstimator, ClassifierMixin):
    def fit(self, images, labels):
        self.means_ = np.array([images[labels == digit].mean(axis=0) for digit in range(10)])
        return self

    def predict(self, images):
        return np.array([np.linalg.norm(self.means_ - image, axis=1).argmin() for image in images])


assert hasattr(TransformerMixin, "fit_transform")
assert hasattr(RegressorMixin, "score")
assert abs(truncnorm.rvs(-0.2, 0.2, size=[4, 4])).max() <= 0.2

digits = load_digits()
seen, unseen, seen_labels, unseen_labels = train_test_split(digits.data, digits.target, test_size=0.2, random_state=0)
assert accuracy_score(unseen_labels, NearestMean().fit(seen, seen_labels).predict(unseen)) > 0.8
