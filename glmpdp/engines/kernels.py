"""The compiled loops of the tree engine. Importing this module imports numba.

The kernels write, for each record, its prediction and the steps of its ICE curves: a leaf that a
free feature can reach adds its value where its run of grid points starts, and takes it away where
the run stops. Indexes are unsigned so that numba adds no test for negative ones.
"""

from typing import Any

import numpy as np
from numba import boolean, njit, uint64
from numba.extending import intrinsic

from glmpdp.data.rows import Array
from glmpdp.engines.forest import STEP_BITS


def kernel(function: Any) -> Any:
    try:
        return njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # no folder can be written, so compile in each process
        return njit(function, nogil=True, error_model="numpy")


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(boolean, False))

    return word(word), generate


@kernel
def mask_leaves(
    rows: Array,
    barred: Array,
    starts: Array,
    value: Array,
    tree: Array,
    runs: Array,
    first_run: Array,
    scratch: Array,
    own: Array,
    totals: Array,
    steps: Array,
) -> None:
    """Find the reachable leaves of all trees at once, as bits.

    `rows[i]` holds record i's rows of `barred`, ordered by group; group g starts at `starts[g]`.
    Group 0 is held fixed. A leaf that no group bars is the record's own. A leaf that just one
    group bars is reached when that group is free.
    """
    words, groups = barred.shape[1], len(starts) - 1
    once, twice, first_leaf = scratch[groups], scratch[groups + 1], scratch[groups + 2]
    one, place, low = uint64(1), uint64(STEP_BITS), uint64(2**STEP_BITS - 1)
    for i in range(rows.shape[0]):
        for g in range(groups):
            bars = scratch[g]
            for w in range(words):
                bars[w] = 0
            for k in range(starts[g], starts[g + 1]):
                row = barred[rows[i, k]]
                for w in range(words):
                    bars[w] |= row[w]
            if g == 0:
                for w in range(words):
                    once[w] = bars[w]
                    twice[w] = bars[w]
            else:
                for w in range(words):
                    twice[w] |= once[w] & bars[w]
                    once[w] |= bars[w]
        total, count, step = 0.0, uint64(0), steps[i]
        for w in range(words):
            bits = ~once[w]
            while bits:
                own[count] = value[uint64(64 * w) + trailing_zeros(bits)]
                total += own[count]
                count, bits = count + one, bits & (bits - one)
        totals[i] = total
        for g in range(1, groups):
            # Take one leaf from each word that still has any, round after round. Emptying each
            # word in turn would make the processor mispredict the end of nearly every one.
            bars, first, live = scratch[g], first_run[g], uint64(0)
            for w in range(words):
                bits = bars[w] & ~twice[w]
                bars[live], first_leaf[live] = bits, 64 * w
                live += uint64(bits != 0)
            while live:
                left = uint64(0)
                for w in range(live):
                    bits, start = bars[w], first_leaf[w]
                    run = start + trailing_zeros(bits)
                    change = value[run] - own[tree[run]]
                    bits &= bits - one
                    bars[left], first_leaf[left] = bits, start
                    left += uint64(bits != 0)
                    while True:
                        packed = runs[first + run]
                        step[packed & low] += change
                        step[packed >> place & low] -= change
                        run = packed >> place >> place
                        if run == 0:
                            break
                live = left


@kernel
def walk_trees(
    bins: Array,
    roots: Array,
    nodes: Array,
    value: Array,
    sides: Array,
    missing_bin: Array,
    group_of: Array,
    left_points: Array,
    all_points: Array,
    stack: Array,
    totals: Array,
    steps: Array,
) -> None:
    """Walk each tree, and at a split on a free feature also the branch that the record leaves.

    `nodes` holds feature, cut, left, right and missing_left. A group has at most 63 points, which
    are carried down the tree as bits.
    """
    one = uint64(1)
    for root in roots:
        for i in range(bins.shape[0]):
            node, group, points, held, own = root, -1, uint64(0), 0, 0.0
            while True:
                feature = nodes[node, 0]
                if feature >= 0:
                    at, cut, free = bins[i, feature], nodes[node, 1], group_of[feature]
                    if at == missing_bin[feature]:
                        left = nodes[node, 4] != 0
                    elif cut < 0:
                        left = sides[~cut + at]
                    else:
                        left = at <= cut
                    if free >= 0 and (group < 0 or group == free):
                        side = left_points[node] if left else ~left_points[node]
                        reach = all_points[free] if group < 0 else points
                        if reach & ~side:
                            stack[held, 0] = nodes[node, 3 if left else 2]
                            stack[held, 1] = free
                            stack[held, 2] = reach & ~side
                            held += 1
                        if group < 0:
                            all_points[free] = reach & side
                        else:
                            points = reach & side
                    node = nodes[node, 2 if left else 3]
                    if group < 0 or points:
                        continue
                elif group < 0:
                    own = value[node]
                    totals[i] += own
                    for g in range(len(all_points)):
                        all_points[g] = ~uint64(0) >> one
                else:
                    change, edges = value[node] - own, points ^ (points << one)
                    while edges:
                        steps[i, uint64(64 * group) + trailing_zeros(edges)] += change
                        change, edges = -change, edges & (edges - one)
                if held == 0:
                    break
                held -= 1
                node, group = np.int32(stack[held, 0]), np.int64(stack[held, 1])
                points = stack[held, 2]


@kernel
def flip_bits(
    bins: Array,
    asks: Array,
    value: Array,
    answers: Array,
    first_answer: Array,
    feature: Array,
    first_part: Array,
    jumps: Array,
    first_jump: Array,
    is_free: Array,
    runs: Array,
    first_run: Array,
    totals: Array,
    steps: Array,
) -> None:
    """Answer each tree's questions, and then again those that a free feature takes part in.

    `bins` is features x records, and `steps` points x records.
    """
    count, depth = bins.shape[1], asks.shape[1]
    at, rest = np.empty((depth, count), np.uint32), np.empty((depth, count), np.uint32)
    leaf, other, own = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count)
    for t in range(asks.shape[0]):
        leaf[:] = 0
        for d in range(depth):
            at[d] = first_answer[asks[t, d]]
            for part in range(first_part[asks[t, d]], first_part[asks[t, d] + 1]):
                for i in range(count):
                    at[d, i] += jumps[first_jump[part] + bins[feature[part], i]]
            for i in range(count):
                leaf[i] |= answers[at[d, i]] << d
        for i in range(count):
            own[i] = value[t, leaf[i]]
            totals[i] += own[i]
        group, moved = -1, 0
        for run in runs[first_run[t] : first_run[t + 1]]:
            if run[1] != group:
                group, moved = run[1], 0
                for d in range(depth):
                    for part in range(first_part[asks[t, d]], first_part[asks[t, d] + 1]):
                        if is_free[group, feature[part]]:
                            before = rest[d] if moved >> d & 1 else at[d]
                            moved |= 1 << d
                            for i in range(count):
                                rest[d, i] = (
                                    before[i] - jumps[first_jump[part] + bins[feature[part], i]]
                                )
            for i in range(count):
                other[i] = leaf[i] & ~moved
            for d in range(depth):
                if moved >> d & 1:
                    jump = run[4 + d]
                    for i in range(count):
                        other[i] |= answers[rest[d, i] + jump] << d
            start, stop = steps[run[2]], steps[run[3]]
            for i in range(count):
                change = value[t, other[i]] - own[i]
                start[i] += change
                stop[i] -= change


@kernel
def accumulate(steps: Array, start: int, totals: Array, curves: Array) -> None:
    """Running sums of the steps from column `start`, on top of the totals, as points x records."""
    for block in range(0, len(totals), 16):
        for g in range(curves.shape[0]):
            before = curves[g - 1] if g else totals
            for i in range(uint64(block), uint64(min(block + 16, len(totals)))):
                curves[g, i] = before[i] + steps[i, start + g]
