"""tensord's side of a row. Each row has a session of its own."""

import copy
import math
import zlib

from daemon import Client
from report import settled_median

SAMPLES = 20_000


def session_of(row):
    return f"/v1/sessions/{row.name}"


def connect(daemon, row):
    """A new connection, since the daemon closes one that waits while PyTorch compiles."""
    client = Client(daemon.address, session_of(row))
    client.request("PUT", client.session)
    return client


def sample_stride(size):
    """It shares no factor with an extent, so that the samples reach every position along each axis."""
    stride = size // SAMPLES + 1
    while size and math.gcd(stride, size) > 1:
        stride += 1
    return stride


def make_data(client, row):
    for name, data in row.data.items():
        client.store(**{name: data.program(seed=zlib.crc32(f"{row.name} {name}".encode()))})


def run_once(client, row):
    """The dtype and shape of each result."""
    return client.run(row.program, store=row.results)


def sample(client, name, shape):
    return client.fetch(f"astype(reshape({name}, -1)[::{sample_stride(math.prod(shape))}], 'float64')")


def seconds(client, row, spin):
    return settled_median(lambda: client.time_storing(row.program, row.results, spin))


def seconds_beyond(client, row, empty, spin):
    """The two take turns on one connection, since a thread's delays last for many requests."""
    other = copy.copy(client)
    other.session = session_of(empty)

    def difference():
        whole = client.time_storing(row.program, row.results, spin)
        return whole - other.time_storing(empty.program, empty.results, spin)

    return settled_median(difference, calls=75, warm_ups=25)


def explain(client, row, query=""):
    body = {"program": row.program, "store": row.results}
    return client.json("POST", f"{client.session}/explain{query}", body)


def print_profile(client, row):
    plan = explain(client, row, "?profile=true")
    for step in plan["steps"]:
        work = f"{step['bytes'] / 1e6:8.1f} MB {step['flops'] / 1e9:8.2f} GFLOP"
        print(f"    {step['ms']:8.4f} ms {work}  {step['kind']}: {step['summary']}")
    for note in plan["notes"]:
        print(f"    {note}")
