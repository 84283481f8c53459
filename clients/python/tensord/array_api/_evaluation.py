"""When waiting steps are computed, which go together, and which of their results are kept."""

import collections
import contextlib
import gc
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from .._errors import Error
from ._devices import Workspace
from ._graph import TUPLE, Value
from ._request import run, upload

# A chain of steps is computed when its length is between these, so that a loop's graph does not grow.
_LEAST_CUT_DEPTH, _MOST_CUT_DEPTH = 100, 150
_MOST_STEPS = 400  # in one request
_MOST_ORPHANED_BYTES = 1 << 20
_FAULTS = ("index_out_of_range", "invalid_argument", "too_large")  # that one step can bring on the others


def waiting_for(targets: Iterable[Value], *, with_followers: bool = False) -> list[Value]:
    """The steps that the targets need, in the order in which they were made.

    Followers are the other readers of a step that no array refers to. If they go along, it need not be kept.
    """
    found: set[Value] = set()
    unseen = list(targets)
    while unseen:
        value = unseen.pop()
        if value.form and value not in found:
            found.add(value)
            unseen += value.sources()
            if with_followers and not value.handles:
                unseen += value.readers()
    return sorted(found, key=operator.attrgetter("serial"))


def _worth_keeping(steps: Sequence[Value], needed: Collection[Value], *, frugally: bool) -> list[Value]:
    """What could be asked for later. For a view that is its base, unless the view is far smaller."""
    readers = collections.Counter(source for step in steps for source in set(step.sources()))
    wanted = {
        step
        for step in steps
        if step in needed or (step.handles and not frugally) or len(step.users) > readers[step]
    }
    for view in [step for step in steps if step in wanted and step.is_view and not step.is_small]:
        base = view
        while base.is_view:
            base = base.sources()[0]
        outlasts = not base.handles and base not in wanted and 2 * view.size * len(base.users) <= base.size
        if not outlasts and view.depth < _LEAST_CUT_DEPTH:
            wanted.remove(view)
            wanted.add(base)
    return [step for step in steps if step in wanted and step.dtype != TUPLE]


def _run_in_parts(
    steps: list[Value], targets: Collection[Value], fetched: Value | None, *, frugally: bool
) -> NDArray[Any] | None:
    """Empties `steps` as it goes, so that it holds no memory that is done with."""
    elements = None
    while steps:
        count = len(steps) % _MOST_STEPS or _MOST_STEPS  # so the last part has a call with all its results
        part = waiting_for(steps[:count])
        del steps[:count]
        kept = _worth_keeping(part, targets, frugally=frugally)
        if fetched in part:
            elements = run(part, kept, fetched)
        elif kept:
            run(part, kept, None)
    return elements


def _compute(targets: Collection[Value], fetched: Value | None = None) -> NDArray[Any] | None:
    """If that fails, it tries without all that the targets do not need."""
    steps = waiting_for(targets, with_followers=True)
    has_followers = len(steps) > len(waiting_for(targets))
    try:
        return _run_in_parts(steps, targets, fetched, frugally=False)
    except Error as error:
        steps.clear()
        lacks_room = error.code == "out_of_memory"
        if not _remedy(next(iter(targets)).space, error) and not (has_followers and error.code in _FAULTS):
            raise
    if lacks_room and fetched and not fetched.is_view:
        fetched = None  # a download needs no second copy on the device, as a reply does
    return _run_in_parts(waiting_for(targets), targets, fetched, frugally=lacks_room)


def _release_orphans(space: Workspace, allowed_bytes: int = _MOST_ORPHANED_BYTES) -> None:
    """Computes the work that alone keeps large values alive. Its faults come again when it is read."""
    orphans = [value for ref in list(space.orphans.values()) if (value := ref())]
    if sum(orphan.nbytes for orphan in orphans) > allowed_bytes:
        space.orphans.clear()
        steps = waiting_for((user for orphan in orphans for user in orphan.readers()), with_followers=True)
        orphans.clear()
        with contextlib.suppress(Error):
            _run_in_parts(steps, (), None, frugally=False)


def _remedy(space: Workspace, error: Error) -> bool:
    """Says whether the request is worth sending again."""
    if error.code != "out_of_memory":
        return error.code == "not_found" and space.shelf.revive()
    gc.collect()
    space.shelf.sweep()
    _release_orphans(space, 0)
    space.shelf.sweep()
    return True


def compute(*targets: Value) -> None:
    """Computes values of one device now."""
    with targets[0].space.lock:
        _compute(targets)
        _release_orphans(targets[0].space)


def read(value: Value) -> NDArray[Any]:
    """Its elements, in a new array."""
    if value.form:
        with value.space.lock:
            elements = _compute([value], value)
            _release_orphans(value.space)
        if elements is not None:
            return elements
    if (data := value.data) is not None:
        return data.copy()
    assert value.tensor
    return value.space.session.get(value.tensor.name)


def admit(value: Value, data: NDArray[Any], *, at_once: bool) -> Value:
    """Gives a new value those elements. Large ones are uploaded at once, or else at their first use."""
    if value.is_small:
        return value.settle(data.copy())
    with value.space.lock:
        _release_orphans(value.space)
        if not at_once:
            return value.settle(data.copy())
        try:
            upload(value, data)
        except Error as error:
            if not _remedy(value.space, error):
                raise
            upload(value, data)
    return value


def limit_depth(value: Value) -> None:
    """Cuts a long chain, preferably at a step like the last cut, so that a loop repeats one program."""
    if value.depth >= _LEAST_CUT_DEPTH:
        likeness = value.form, value.shape, [source.form for source in value.sources() if source.form]
        if likeness == value.space.last_cut or value.depth >= _MOST_CUT_DEPTH:
            value.space.last_cut = likeness
            compute(value)
