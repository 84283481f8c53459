"""What the tests of the package share: a client, a fresh session, and a record of the requests sent."""

import contextlib
from unittest import mock

import harness
import numpy as np
import tensord
import urllib3


class ClientTest(harness.DaemonTest):
    key = None

    def setUp(self):
        self.client = self.enterContext(tensord.Client(self.url, self.key))
        self.session = self.enterContext(self.client.session())

    @contextlib.contextmanager
    def requests(self, count):
        """Checks how many requests the block sends, and yields a list that then has their bodies."""
        pool, bodies = urllib3.HTTPConnectionPool, []
        with mock.patch.object(pool, "urlopen", autospec=True, side_effect=pool.urlopen) as urlopen:
            yield bodies
        bodies += [call.args[3] for call in urlopen.call_args_list]
        self.assertEqual(len(bodies), count)

    @contextlib.contextmanager
    def refused(self, code):
        with self.assertRaises(tensord.Error) as caught:
            yield caught
        self.assertEqual(caught.exception.code, code, caught.exception)

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected, strict=True)
