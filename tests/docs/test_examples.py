"""The examples in clients/examples/, run as a user runs them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
from harness import EXAMPLES, ROOT
from scipy import optimize, sparse, special, stats
from scipy.sparse.linalg import spsolve
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

os.environ["PYTHONPATH"] = str(ROOT / "clients" / "python")  # the examples use this tree's package


def labelled_values(output: str) -> dict:
    return {
        label: json.loads(value) for label, value in (line.split(": ", 1) for line in output.splitlines())
    }


class Examples(harness.DaemonTest):
    def tearDown(self) -> None:
        self.assertEqual(self.fetch("/v1/sessions"), {"sessions": []})

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.digits = cls.enterClassContext(tempfile.TemporaryDirectory())
        subprocess.run([sys.executable, EXAMPLES / "write_digits.py", cls.digits], check=True)

    def test_nearest_neighbour_gives_numpys_labels(self) -> None:
        printed = labelled_values(self.output_of(EXAMPLES / "nearest_neighbour.sh", self.url, self.digits))

        train, labels, test, truth = (
            np.load(f"{self.digits}/{name}.npy")
            for name in ("train_images", "train_labels", "test_images", "test_labels")
        )
        expected = labels[[np.square(train - image).sum(axis=1).argmin() for image in test]]
        self.assertEqual(len(expected), 450)
        self.assertEqual(printed["labels"], expected.tolist())
        self.assertAlmostEqual(printed["accuracy"], np.mean(expected == truth), places=6)

    def test_nearest_neighbour_names_a_missing_file(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        command = [EXAMPLES / "nearest_neighbour.sh", self.url, folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("train_images.npy", done.stderr)

    def test_training_reaches_95_percent_both_ways_with_equal_gradients(self) -> None:
        printed = labelled_values(self.output_of(sys.executable, EXAMPLES / "train_digits.py", self.url))
        self.assertGreaterEqual(printed["held-out accuracy with grad"], 0.95)
        self.assertGreaterEqual(printed["held-out accuracy with backward ops"], 0.95)
        self.assertLess(
            printed["largest difference between the two ways"], 1e-4 * printed["largest gradient"]
        )

    def test_one_job_trains_to_97_percent(self) -> None:
        printed = labelled_values(self.output_of(EXAMPLES / "train_digits.sh", self.url, self.digits))
        self.assertEqual(printed["job"]["progress"]["step"]["data"], 999)
        self.assertEqual(printed["result"]["net.1.weight"]["shape"], [64, 10])
        self.assertGreaterEqual(printed["result"]["accuracy"]["data"], 0.97)

    def test_conjugate_gradients_stop_at_scipys_solution(self) -> None:
        output = self.output_of(EXAMPLES / "conjugate_gradients.sh", self.url)
        *progress, last = map(json.loads, output.splitlines())
        steps, residual, peak = (last["done"][name]["data"] for name in ("steps", "residual", "peak"))
        self.assertLess(steps, 200)
        self.assertEqual([line["yield"]["steps"]["data"] for line in progress], [*range(20, steps + 1, 20)])
        self.assertLess(residual, 1e-10)
        line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (63, 63)) * 64**2
        self.assertAlmostEqual(peak, spsolve(sparse.kronsum(line, line), np.ones(63 * 63)).max(), places=10)

    def test_the_tour_reaches_its_end(self) -> None:
        replies = labelled_values(self.output_of(EXAMPLES / "tour.sh", f"{self.url}/"))
        self.assertEqual(replies["a program"]["result"]["data"], [0, 2, 4, 6])
        np.testing.assert_allclose(replies["a download"]["data"], [[1, 0], [0, 1], [0.6, 0.8]], rtol=1e-6)
        self.assertEqual(replies["its run"]["label"], {"dtype": "uint8", "shape": [], "data": 9})
        self.assertEqual(replies["an error"]["code"], "shape_mismatch")

    def test_node_finds_numpys_neighbours(self) -> None:
        url = self.url.removeprefix("http://") + "/"
        printed = labelled_values(self.output_of("node", EXAMPLES / "search.mjs", url))
        vectors = np.sin(np.arange(10000 * 64) ** 2).astype(np.float32).reshape(-1, 64)
        distances = [np.linalg.norm(vectors - vectors[row], axis=1) for row in (7, 700, 7000)]
        self.assertEqual(printed["nearest rows"], np.argsort(distances)[:, :3].tolist())
        np.testing.assert_allclose(printed["column maxima"], vectors[:, :4].max(axis=0), rtol=1e-7)

    def test_the_dirichlet_fit_is_scipys(self) -> None:
        printed = labelled_values(self.output_of(sys.executable, EXAMPLES / "fit_dirichlet.py", self.url))
        alpha, true = np.array(printed["alpha"]), [0.5, 2, 7, 30]
        proportions = np.random.default_rng(0).dirichlet(true, size=100_000)
        mean_log = np.log(proportions).mean(axis=0)
        root = optimize.root(lambda a: special.psi(a.sum()) - special.psi(a) + mean_log, true, tol=1e-12)
        np.testing.assert_allclose(alpha, root.x, rtol=1e-9)

        best = stats.dirichlet.logpdf(proportions.T, alpha).sum()
        for nudge in 1e-4 * np.vstack([np.eye(4), -np.eye(4)]):
            self.assertLess(stats.dirichlet.logpdf(proportions.T, alpha * (1 + nudge)).sum(), best)

    def test_error_feedback_makes_up_for_sparse_gradients(self) -> None:
        output = self.output_of(sys.executable, EXAMPLES / "sparsify_gradients.py", self.url)
        whole, thinned, with_feedback = labelled_values(output).values()
        self.assertLess(whole, 1e-3)
        self.assertLess(with_feedback, 1e-3)
        self.assertGreater(thinned, 0.1)

    def test_a_csv_file_becomes_a_model_and_a_plot(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        time = np.arange(600) / 2
        readings = 0.03 * time + 2 * np.sin(2 * np.pi * time / 24 + 1)
        readings += np.random.default_rng(0).normal(scale=0.5, size=600)
        rows = [f"{t},{'' if t % 50 == 7 else reading}" for t, reading in zip(time, readings, strict=True)]
        (folder / "in.csv").write_text("\n".join(["hour,level", *rows]))
        command = [sys.executable, EXAMPLES / "fit_csv.py", self.url, folder / "in.csv", folder / "fit.svg"]
        printed = labelled_values(self.output_of(*command))
        np.testing.assert_allclose(list(printed.values()), [0.03, 24, 2, 0.5], rtol=0.05)
        self.assertIn("trend and cycle", (folder / "fit.svg").read_text())

    def test_scikit_learn_gives_what_it_does_on_numpy(self) -> None:
        printed = labelled_values(self.output_of(sys.executable, EXAMPLES / "sklearn_digits.py", self.url))
        train, test, labels, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
        model = make_pipeline(PCA(30), LinearDiscriminantAnalysis()).fit(train, labels)
        wanted = [model[0].explained_variance_ratio_.sum(), model.score(test, truth)]
        np.testing.assert_allclose(list(printed.values()), wanted, atol=1e-6)


if __name__ == "__main__":
    harness.main()
