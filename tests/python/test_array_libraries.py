"""scikit-learn and SciPy give NumPy's answers on tensord.array_api, and leave them in the session."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"

import harness
import numpy as np
import sklearn
import tensord.array_api as xp
from client_test import ClientTest
from scipy import fft, signal, stats
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, mixture, preprocessing

RANDOM = np.random.default_rng(3)
LABELS = RANDOM.integers(0, 3, 200)
X = RANDOM.normal(size=(200, 12)) * np.linspace(1, 4, 12) + LABELS[:, None]
Y = X @ RANDOM.normal(size=12) + RANDOM.normal(size=200)


def pca(solver, components=4, **options):
    return lambda x, y, labels: (
        decomposition.PCA(components, svd_solver=solver, **options).fit(x).transform(x)
    )


def discriminant(x, y, labels):
    model = discriminant_analysis.LinearDiscriminantAnalysis().fit(x, labels)
    return model.coef_, model.predict(x), model.predict_proba(x)


def ridge(x, y, labels):
    model = linear_model.Ridge(solver="svd").fit(x, y, sample_weight=labels + 1.0)
    return model.coef_, model.intercept_, model.predict(x)


def gaussians(x, y, labels):
    model = mixture.GaussianMixture(2, reg_covar=0.5, init_params="random", random_state=0)
    return model.fit(x).covariances_


SKLEARN = {
    "PCA, full": pca("full", whiten=True),
    "PCA, by a share of the variance": pca("full", 0.8),
    "PCA, covariance_eigh": pca("covariance_eigh"),
    "PCA, randomized": pca("randomized", power_iteration_normalizer="QR", random_state=0),
    "LinearDiscriminantAnalysis": discriminant,
    "GaussianMixture": gaussians,
    "Ridge": ridge,
    "StandardScaler": lambda x, y, labels: preprocessing.StandardScaler().fit_transform(x),
    "roc_curve": lambda x, y, labels: metrics.roc_curve(labels > 0, y),
    "rbf_kernel": lambda x, y, labels: metrics.pairwise.rbf_kernel(x, gamma=0.01),
}

SCIPY = {
    "fft": lambda x, y, labels: (
        fft.fft(y, 211),
        fft.irfftn(fft.rfftn(x)),
        fft.fftshift(fft.fft2(x)),
        fft.dct(y),
    ),
    "moments": lambda x, y, labels: (stats.zscore(x), stats.skew(x), stats.kurtosis(x), stats.sem(x)),
    "ranks": lambda x, y, labels: (stats.rankdata(labels), stats.quantile(x, 0.3), *stats.mode(labels)),
    "tests": lambda x, y, labels: (*stats.ttest_ind(x[:80], x[80:]), *stats.pearsonr(x[:, 0], y)),
    "convolving": lambda x, y, labels: (signal.fftconvolve(x, x[:5, :3]), signal.oaconvolve(y, y[:9])),
    "signals": lambda x, y, labels: (signal.hilbert(y), signal.resample(y, 77), signal.detrend(y)),
}


def parts(results):
    return results if isinstance(results, tuple) else (results,)


class Libraries(ClientTest):
    def check(self, cases):
        arrays = [xp.asarray(data, device=self.session) for data in (X, Y, LABELS)]
        for name, work in cases.items():
            with self.subTest(name):
                wanted = parts(work(X, Y, LABELS))
                with sklearn.config_context(array_api_dispatch=True):
                    results = parts(work(*arrays))
                for ours, theirs in zip(results, wanted, strict=True):
                    self.assertEqual(ours.device, self.session)
                    np.testing.assert_allclose(np.asarray(ours), theirs, 1e-9, 1e-9, strict=True)

    def test_scikit_learn(self):
        self.check(SKLEARN)

    def test_scipy(self):
        with xp.default_device(self.session):
            self.check(SCIPY)


if __name__ == "__main__":
    harness.main()
