"""A client for tensord, which keeps tensors on a GPU and runs NumPy-like programs on them.

with tensord.Client().session() as session:
    session.put("db", vectors)
    rows = session.run("score, row = topk(db @ q, k=10)", q=query)["row"]
"""

from ._array import RemoteArray
from ._client import Client
from ._errors import ConnectionFailed, Error
from ._explanation import Explanation, Step
from ._formats import TensorType
from ._job import Job, JobStatus
from ._session import Program, Session
from ._stream import Stream

__all__ = [
    "Client",
    "ConnectionFailed",
    "Error",
    "Explanation",
    "Job",
    "JobStatus",
    "Program",
    "RemoteArray",
    "Session",
    "Step",
    "Stream",
    "TensorType",
]
