"""scikit-learn's PCA of data that is on the device, through tensord.array_api, beside the same on NumPy."""

import os

import numpy as np
import tensord
import tensord.array_api as xp
from daemon import Daemon
from report import median_seconds

COLUMNS, COMPONENTS = 256, 16
DATA = """
turn = qr(random_normal([columns, columns], 2)).Q
x = random_normal([rows, columns], 1) * 0.98 ** arange(columns) @ turn + 1
"""


def run(options, report):
    os.environ["SCIPY_ARRAY_API"] = "1"
    import sklearn
    from sklearn.decomposition import PCA

    def fitted(x):
        """Reading the results ends any work that still waits."""
        with sklearn.config_context(array_api_dispatch=isinstance(x, xp.Array)):
            model = PCA(COMPONENTS).fit(x)
        return np.asarray(model.components_), np.asarray(model.explained_variance_ratio_)

    rows = 1_000_000 // options.shrink
    with (
        Daemon(options) as daemon,
        tensord.Client(daemon.address).session(default_float="float64") as session,
    ):
        session.run(DATA, rows=rows, columns=COLUMNS, store="x")
        ours, theirs = xp.asarray(session["x"]), session.get("x")
        for got, wanted in zip(fitted(ours), fitted(theirs), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-8)
        seconds, rival = median_seconds(lambda: fitted(ours), 9), median_seconds(lambda: fitted(theirs), 3, 0)
    report.figure(f"scikit-learn's PCA of {rows:,} x {COLUMNS}, float64", seconds * 1000, "ms")
    report.figure(f"  on NumPy, with {len(os.sched_getaffinity(0))} cores", rival * 1000, "ms")
    report.figure("  NumPy over tensord", rival / seconds, "times", at_least=10 if options.on_gpu else None)
