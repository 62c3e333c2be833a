"""Telling scikit-learn's callbacks how a fit goes: as one task, with a subtask for each step.

with self._fitting(y), fit_task(self, X, y, "lbfgs-iter", params, sample_weight=w) as steps:
    ...
    should_stop = steps.end(lambda: {"coef_": ..., "intercept_": ..., "classes_": ...})
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn import get_config
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import process_routing

# The attributes that let a copy of the estimator predict. It is called only if a callback asks.
type State = Callable[[], dict[str, Any]]

_tear_down = with_callbacks(lambda estimator: None)


class Steps:
    """The steps of a fit that no callback watches. Each begins as the one before it ends."""

    is_watched = False

    def end(self, state: State | None = None) -> bool:
        """End the current step, and say whether a callback wants the fit to stop."""
        return False


class _WatchedSteps(Steps):
    is_watched = True

    def __init__(self, root: Any, name: str, begin: dict[str, Any], end: dict[str, Any]) -> None:
        self._root, self._name, self._begin_with, self._end_with = root, name, begin, end
        root.call_on_fit_task_begin(**begin)
        self._step = self._begin(None)

    def _begin(self, state: State | None) -> Any:
        step = self._root.subcontext(task_name=self._name)
        return step.call_on_fit_task_begin(**self._begin_with, reconstruction_attributes=state)

    def end(self, state: State | None = None) -> bool:
        if self._step is not None:
            stop = self._step.call_on_fit_task_end(
                **self._end_with, reconstruction_attributes=state
            )
            self._step = None if stop else self._begin(state)
        return self._step is None

    def close(self) -> None:
        if self._step is not None:  # a step that never came ends with nothing to score
            self._step.call_on_fit_task_end(**self._end_with)
        self._root.call_on_fit_task_end(**self._end_with, reconstruction_attributes={})


@contextmanager
def fit_task(
    estimator: Any, X: Any, y: Any, step_name: str, params: dict[str, Any], **own: Any
) -> Iterator[Steps]:
    """Set the callbacks up and tear them down. `estimator` must be fitted by the block's end.

    `params` are the extra keywords of `fit`, such as `X_val`, which only callbacks take. `own` are
    those that the fit takes too, such as `sample_weight`.
    """
    # Where `set_callbacks`, `clone` and meta-estimators leave them; there is no getter.
    is_watched = hasattr(estimator, "_skl_callbacks")
    is_routed = is_watched and get_config()["enable_metadata_routing"]
    if params and not is_routed:
        raise TypeError(
            f"fit() got an unexpected keyword argument {next(iter(params))!r}. Extra keywords go "
            "to callbacks, and only with sklearn.set_config(enable_metadata_routing=True)."
        )
    if not is_watched:
        yield Steps()
        return
    given = {name: value for name, value in (own | params).items() if value is not None}
    routed = process_routing(estimator, "fit", **given).callback if is_routed else None
    begin, end = (
        {"estimator": estimator, "X": X, "y": y, "metadata": routed[hook] if routed else given}
        for hook in ("on_fit_task_begin", "on_fit_task_end")
    )
    try:
        root = estimator._init_callback_context(max_subtasks=None)
        steps = _WatchedSteps(root, step_name, begin, end)
        yield steps
        steps.close()
    finally:
        _tear_down(estimator)
