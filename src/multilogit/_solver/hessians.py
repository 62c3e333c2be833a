"""Measure the head's Hessians, on all the rows or on a sample of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from multilogit._data.block import Block, Squarer
from multilogit._model import is_redundant
from multilogit._objective import curvature
from multilogit._solver.costs import Plan
from multilogit._solver.local import LocalModel
from multilogit._tuning import MISSED_LEVERAGE
from multilogit._typing import Array


def measure(local: LocalModel, plan: Plan, moving: Array) -> list[Array]:
    """The cross-entropy's Hessian on the `moving` coefficients, which are columns × outputs.

    There is one matrix for each output, or one for all if the plan joins them.
    """
    if plan.sample_size is None:
        return _on_rows(local, plan, moving, None)
    # Rates inverse to the diagonal draw rows by their leverage, so outliers are always taken.
    rates = np.zeros_like(local.diagonal)
    rates[plan.columns] = moving / local.diagonal[plan.columns]
    if local.is_null:
        rates = (rates @ local.null_curvatures)[:, None]
    of_data = local.of_data[plan.columns]
    leverage = (moving * of_data / local.diagonal[plan.columns]).sum(axis=0)
    leverage = leverage.sum() if plan.joins_classes or local.is_null else leverage
    rates *= plan.sample_size / np.maximum(leverage, 1)
    hessians = _on_rows(local, plan, moving, partial(_by_leverage, rates))

    # A rare column can still be missed, and would then look flat. The diagonal has all the rows.
    exact = (
        [of_data.T[moving.T]]
        if plan.joins_classes
        else map(np.compress, moving.T, of_data.T, strict=True)
    )
    for hessian, diagonal in zip(hessians, exact, strict=True):
        sampled = hessian.diagonal()
        np.fill_diagonal(hessian, np.where(2 * sampled < diagonal, diagonal, sampled))
    return hessians


def of_missed_rows(local: LocalModel, plan: Plan, moving: Array, probe: Array) -> list[Array]:
    """What rows add that a sample must have missed, such as a category that has no column.

    `probe` is a random step, shaped as `moving`, of unit curvature by the sample in each direction.
    """
    whole = np.zeros_like(local.point.coefficients)
    whole[plan.columns] = probe
    if local.is_null:
        whole = (whole @ np.sqrt(local.null_curvatures / probe.shape[1]))[:, None]
    return _on_rows(local, replace(plan, sample_size=None), moving, partial(_if_missed, whole))


def _by_leverage(rates: Array, block: Block, curvatures: Array) -> Array:
    return Squarer()(block).logits(rates) * curvatures


def _if_missed(probe: Array, block: Block, curvatures: Array) -> Array:
    return (np.square(block.logits(probe)) * curvatures > MISSED_LEVERAGE).astype(probe.dtype)


def _on_rows(
    local: LocalModel, plan: Plan, moving: Array, chances: curvature.Chances | None
) -> list[Array]:
    rows, W, is_whole = local.problem.rows, local.point.coefficients, moving.all()
    if local.is_null:
        (gram,) = rows.sum(
            curvature.class_blocks, local.dtype, plan.columns, [slice(None)], chances
        )
        if not plan.joins_classes:
            by_output = zip(local.null_curvatures, moving.T, strict=True)
            return [each * (gram if is_whole else gram[own][:, own]) for each, own in by_output]
        between = np.diag(local.null_curvatures)
        if is_redundant(len(between)):
            shares = local.problem.null_probabilities.astype(local.dtype)
            between = np.where(between > 0, between, -np.outer(shares, shares))
        hessian = (between[:, None, :, None] * gram[:, None]).reshape(moving.size, moving.size)
    elif plan.joins_classes:
        hessian = rows.sum(curvature.hessian, W, plan.columns, chances)
    else:
        subsets = [slice(None) if is_whole else own.nonzero()[0] for own in moving.T]
        return list(rows.sum(curvature.class_blocks, W, plan.columns, subsets, chances))
    if is_whole:
        return [hessian]
    kept = moving.T.reshape(-1).nonzero()[0]
    return [hessian.take(kept, axis=0).take(kept, axis=1)]
