"""Where the rows of a Dask chunk come from, read from the shape of the task graph alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from inspect import isfunction
from typing import Any

from multilogit._extras import import_extra

core = import_extra("dask.core", "dask")
task_spec = import_extra("dask._task_spec", "dask")

# What Dask calls from these packages of its own accord gives the same rows on every run.
_REPEATABLE = {"dask", "distributed", "builtins", "_operator", "operator", "numpy"}


class Lineage:
    """A task graph, and which of its tasks put out the rows of a shuffle.

    However it is written, a shuffle must let each output draw on many inputs. So either its
    outputs all gather from the same chunks, or they are fed by a barrier that waited for those.
    Only the tasks `of_frames` count: an array's own operations give each row a fixed place.
    """

    def __init__(self, graph: Mapping[Any, Any], of_frames: set[Any]) -> None:
        tasks = task_spec.convert_legacy_graph(graph)
        # Each plan fuses a user's function into its own tasks. Taken out, it runs once for all.
        opened = {
            step.key: step
            for key in of_frames & tasks.keys()
            if any(map(_user_functions, _steps(tasks[key])))
            for step in _unfused(tasks[key])
        }
        graph, tasks, of_frames = {**graph, **opened}, tasks | opened, of_frames | opened.keys()
        # Converting leaves out futures, which keep persisted chunks alive.
        self.tasks = {**graph, **tasks}
        self._inputs: dict[Any, set[Any]] = {key: set() for key in graph}
        self._inputs |= {key: graph.keys() & task.dependencies for key, task in tasks.items()}
        self._sizes = Counter(map(_collection, self.tasks))
        self._order = core.toposort(self.tasks, dependencies=self._inputs)
        self._barriers = self._find_barriers()
        self._shuffled = {key for key in self._exchanges() if key in of_frames}
        self._shuffles = self._passed_on({key: _collection(key) for key in self._shuffled})
        self._joins = self._passed_on({key: n for key, n in self._joiners() if key in of_frames})
        self._held = self._passed_on({key: _collection(key) for key in graph.keys() - tasks.keys()})
        calls = {key: _user_functions(step) for key, step in opened.items() if _is_numbered(key)}
        self._functions = {_collection(key): called for key, called in calls.items() if called}
        self._calls = self._passed_on({key: _collection(key) for key in calls if calls[key]})

    def shuffles(self, keys: Iterable[Any]) -> frozenset[Any]:
        """Those that the rows of these chunks have been through."""
        return frozenset().union(*(self._shuffles[key] for key in keys))

    def joins(self, keys: Iterable[Any]) -> frozenset[Any]:
        """Into how many pieces these rows were cut for each join, which decides their order."""
        return frozenset().union(*(self._joins[key] for key in keys))

    def held(self, keys: Iterable[Any]) -> frozenset[Any]:
        """The collections on a cluster that these rows come from, whose own past is hidden."""
        return frozenset().union(*(self._held[key] for key in keys))

    def calls(self, keys: Iterable[Any]) -> frozenset[Any]:
        """The steps that ran a user's function on these rows, which may leave them in any order."""
        return frozenset().union(*(self._calls[key] for key in keys))

    def run_twice(self, calls: Mapping[str, frozenset[Any]]) -> set[str]:
        """The columns whose `calls` run a function that another column runs in other steps."""
        steps: dict[int, dict[str, set[Any]]] = {}
        for name, own in calls.items():
            for step in own:
                for function in self._functions[step]:
                    steps.setdefault(function, {}).setdefault(name, set()).add(step)
        differing = (each for each in steps.values() if len(set(map(frozenset, each.values()))) > 1)
        return set().union(*differing)

    def fused(self, task: Any, shared: frozenset[Any]) -> Any:
        """`task`, with all that is done to its rows after their last shuffle or `shared` call.

        A chunk that is lost comes back in another order, so nothing made from it may outlive it.
        """
        inner, waiting = {}, list(task.dependencies)
        while waiting:
            key = waiting.pop()
            follows = self._shuffles.get(key) or shared.intersection(self._calls.get(key, ()))
            is_source = key in self._shuffled or _collection(key) in shared
            if follows and not is_source and key not in inner:
                inner[key] = self.tasks[key]
                waiting.extend(self._rows_of(key))
        return task_spec.Task.fuse(*inner.values(), task) if inner else task

    def _passed_on(self, marks: dict[Any, Any]) -> dict[Any, frozenset[Any]]:
        """For each task, the marks of all those that its rows have been through."""
        seen: dict[Any, frozenset[Any]] = {}
        for key in self._order:
            own = frozenset([marks[key]] if key in marks else [])
            seen[key] = own.union(*(seen[each] for each in self._rows_of(key)))
        return seen

    def _is_chunk(self, key: Any) -> bool:
        return self._sizes[_collection(key)] > 1

    def _rows_of(self, key: Any) -> list[Any]:
        """Its inputs, less any that all chunks share, such as a column's mean."""
        return list(filter(self._is_chunk, self._inputs[key])) or list(self._inputs[key])

    def _find_barriers(self) -> set[Any]:
        """The lone tasks that wait for many chunks."""
        barriers: set[Any] = set()
        for key in self._order:
            inputs = self._rows_of(key)
            is_gathered = sum(map(self._is_chunk, inputs)) > 1 or barriers.intersection(inputs)
            if is_gathered and not self._is_chunk(key):
                barriers.add(key)
        return barriers

    def _exchanges(self) -> Iterator[Any]:
        # A task's origin is the chunk that it was made from, or the set of those it gathered.
        origins: dict[Any, Any] = {}
        gatherers: dict[Any, list[Any]] = {}
        for key in self._order:
            inputs = self._rows_of(key)
            sources = frozenset(origins[each] for each in inputs if self._is_chunk(each))
            origins[key] = sources if len(sources) > 1 else next(iter(sources), key)
            if len(sources) > 1:
                gatherers.setdefault((_collection(key), sources), []).append(key)
            for barrier in self._barriers.intersection(inputs):
                # A lone partition that follows another is only a step in the work on it.
                if self._is_chunk(key) or (_is_numbered(key) and not _is_numbered(barrier)):
                    yield key
        for keys in gatherers.values():
            if len(keys) > 1:
                yield from keys

    def _joiners(self) -> Iterator[tuple[Any, int]]:
        """The tasks that each meet the same partition of another table, and their number."""
        readers: dict[Any, set[Any]] = {}
        steps = dict(self.tasks)
        for key, task in self.tasks.items():
            for step in _steps(task):
                steps[step.key] = step
                for each in step.dependencies if len(step.dependencies) > 1 else ():
                    readers.setdefault((_collection(key), each), set()).add(key)
        for (collection, shared), keys in readers.items():
            if len(keys) > 1 and _is_numbered(shared) and self._is_table(shared, steps):
                yield from ((key, self._sizes[collection]) for key in keys)

    def _is_table(self, key: Any, steps: dict[Any, Any]) -> bool:
        """Whether it holds rows, and not a statistic or a list of values."""
        step = steps.get(key)
        if key in self._barriers:
            return False
        if isinstance(step, task_spec.DataNode):
            return hasattr(step.value, "columns")
        if step is None or self._is_chunk(key):
            return True
        return all(self._is_table(each, steps) for each in step.dependencies)


def _steps(task: Any) -> Iterator[Any]:
    """The task itself, or those that it was fused from."""
    if isinstance(task, task_spec.Task) and task.has_subgraph():
        for inner in task.args[0].values():
            yield from _steps(inner)
    elif isinstance(task, task_spec.GraphNode):
        yield task


def _unfused(task: Any) -> Iterator[Any]:
    """The steps of a frame's fused task, under keys that are the same in any plan that has them."""
    if isinstance(task, task_spec.Task) and task.has_subgraph():
        steps, last, inputs, *given = task.args
        # Steps that know their inputs by other names can't stand alone.
        if _is_numbered(last) and list(inputs) == [getattr(each, "key", None) for each in given]:
            yield task_spec.Alias(task.key, last)
            for step in steps.values():
                yield from _unfused(step)
            return
    yield task


def _user_functions(step: Any) -> set[int]:
    """The identities of those that it calls."""
    if not isinstance(step, task_spec.Task):
        return set()
    mapped = step.kwargs.get("_func")  # what `map_partitions` was given, such as a method's name
    return {
        id(each)
        for each in (step.func, *step.args, *step.kwargs.values())
        if callable(each)
        if str(getattr(each, "__module__", None)).partition(".")[0] not in _REPEATABLE
        or (each is mapped and not isfunction(each))
    }


def _is_numbered(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) > 1


def _collection(key: Any) -> Any:
    """What the chunks of one array or frame have in common: their keys differ only in numbers."""
    return (key[0], len(key)) if _is_numbered(key) else key
