"""CSV as spreadsheets, pandas and NumPy write it."""

import io
import tempfile
from pathlib import Path

import harness
import numpy as np
import tensord
from client_test import ClientTest

NAN, INF = np.nan, np.inf
READ = {
    "Excel": (b"\xef\xbb\xbftime,x2\r\n1.5,-2E+03\r\n", [[1.5, -2000]]),
    "a mark before a number": (b"\xef\xbb\xbf1,2", [[1, 2]]),
    "a title": (b'Run 7 of the 5" pump,\n,\n\n"a\nb",c\n1,2\n\n  \n3,4\n\n', [[1, 2], [3, 4]]),
    "semicolons": (b'sep=;\r\n"Zeit\r\n(s)";Gr\xf6\xdfe, m\r\n-1,5;,25\r\n', [[-1.5, 0.25]]),
    "semicolons and points": (b"1.234;2.5\n", [[1.234, 2.5]]),
    "tabs": (b"a;b\tc\n1\t\t2\n", [[1, NAN, 2]]),
    "quotes and spaces": (b'" 1 ", +2. , "3"\r.5,5e-1,-0\r', [[1, 2, 3], [0.5, 0.5, 0]]),
    "words": (b"nan,-inf,Infinity\n,,\n", [[NAN, -INF, INF], [NAN, NAN, NAN]]),
    "a gap in pandas' one column": (b'x\n1\n""\n2\n', [[1], [NAN], [2]]),
}
REFUSED = {
    "a word": (b"a,b\r\n\r\n1,2\r\n3,four\r\n", "row 4, column 2: 'four'"),
    "a short row": (b"1,2\n3\n", "row 2, column 2"),
    "a long row": (b"1,2\n3,4,5", "row 2, column 3"),
    "a heading with a number": (b"city,2024\n1,2\n", "row 1, column 1: .*skip="),
    "spaces": (b"1.5 2.5\n3.5 4.5\n", "row 1, column 1: .*separate cells"),
    "decimal commas with tabs": (b"1,5\t2,5\n3\t4\n", "row 1, column 1"),
    "grouped digits": (b'"1,234.5"\n7\n', "row 1, column 1"),
    "a point among decimal commas": (b"7;1.234\n5,5;6\n", "row 1, column 2: .*thousands"),
    "an open quote": (b'1,2\n3,"4\n', "row 2, column 2: .*quotation"),
    "a title that swallows rows": (b'"Title\n1,2\n"3",4\n5,6\n', "row 1, column 1"),
    "an id that would change": (b"1,16777217\n", "row 1, column 2: .*as=int64"),
    "overflow": (b"1e39\n", "row 1, column 1: float32"),
    "hexadecimal": (b"1\n0x10\n", "row 2, column 1"),
    "a NUL": (b"11\n2\x003\n", "row 2, column 1"),
    "an endless cell": (b"1\n" + b"2" * 100_000, "row 2, column 1: .*longer"),
    "UTF-16": ("1\t2\n".encode("utf-16"), "UTF-16"),
    "only a heading": (b"a,b\n", "row 2, column 1: .*ends"),
    "nothing": (b"", "row 1, column 1: .*ends"),
}


class Csv(ClientTest):
    def setUp(self):
        super().setUp()
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "sheet.csv"

    def read(self, content, dtype=None, **options):
        self.path.write_bytes(content)
        self.session.put_csv("m", self.path, dtype, **options)
        return self.session.get("m")

    def test_read(self):
        for label, (content, expected) in READ.items():
            with self.subTest(label):
                np.testing.assert_array_equal(self.read(content), np.float32(expected), strict=True)

    def test_refused(self):
        self.read(b"7")
        for label, (content, message) in REFUSED.items():
            with self.subTest(label), self.assertRaisesRegex(tensord.Error, message):
                self.read(content)
        self.assertEqual(self.session.get("m").tolist(), [[7]])

    def test_skip_counts_every_row(self):
        self.assertEqual(self.read(b"Sales\n\n2023,2024\n\n1;2\n", "int8", skip=3).tolist(), [[1, 2]])
        self.assertEqual(self.read(b",\n1,2\n", skip=0).shape, (2, 2))
        with self.assertRaisesRegex(tensord.Error, "skip must be"):
            self.read(b"1", skip=-1)

    def test_nothing_is_lost_either_way(self):
        floats = np.random.default_rng(0).normal(size=(10_000, 7))
        floats[0, :3] = NAN, INF, -INF
        for array in floats, np.float32(floats), np.int64([[2**63 - 1, -(2**53) - 1]]):
            with self.subTest(array.dtype.name):
                written = io.BytesIO()
                np.savetxt(written, array, "%d" if array.dtype.kind == "i" else "%.18e", ",", header="a,b")
                np.testing.assert_array_equal(self.read(written.getvalue(), array.dtype), array, strict=True)
                self.session.export_csv("m", self.path)
                np.testing.assert_array_equal(
                    np.loadtxt(self.path, array.dtype, delimiter=",", ndmin=2), array
                )

    def test_shapes_that_come_down(self):
        for array, text in (
            (np.float32(2.5), "2.5\n"),
            (np.array([True, False]), "1\n0\n"),
            (np.zeros((3, 0)), ""),
        ):
            self.session.put("m", array)
            self.session.export_csv("m", self.path)
            self.assertEqual(self.path.read_text(), text)
        self.session.put("m", np.zeros((1, 1, 1)))
        with self.assertRaisesRegex(tensord.Error, "two axes"):
            self.session.export_csv("m", self.path)


if __name__ == "__main__":
    harness.main()
