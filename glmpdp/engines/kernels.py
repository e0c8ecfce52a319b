"""The compiled loops of the tree engine. Importing this module imports numba.

Both kernels write, for each record, its prediction and the steps of its ICE curves: a leaf that a
free feature can reach adds its value where its run of grid points starts, and takes it away where
the run stops. Indexes are unsigned so that numba adds no test for negative ones.
"""

from typing import Any

import numpy as np
from numba import boolean, njit, uint64
from numba.extending import intrinsic

from glmpdp.data.rows import Array

kernel = njit(nogil=True, cache=True, error_model="numpy")


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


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
    found: Array,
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
    once, twice, one = scratch[groups], scratch[groups + 1], uint64(1)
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
        step = steps[i]
        for g in range(groups):
            count = uint64(0)
            for w in range(words):
                bits = scratch[g, w] & ~twice[w] if g else ~once[w]
                end, start = count + popcount(bits), uint64(64 * w)
                # Four at a time whether there are four or not: a test for each would cost more.
                while True:
                    for j in range(4):
                        found[count + uint64(j)] = start + trailing_zeros(bits)
                        bits &= bits - one
                    count += uint64(4)
                    if count >= end:
                        break
                count = end
            if g == 0:
                total = 0.0
                for j in range(count):
                    own[j] = value[found[j]]
                    total += own[j]
                totals[i] = total
                continue
            for j in range(count):
                leaf = found[j]
                change = value[leaf] - own[tree[leaf]]
                run = first_run[g] + leaf
                while True:
                    step[runs[run, 0]] += change
                    step[runs[run, 1]] -= change
                    run = runs[run, 2]
                    if run == 0:
                        break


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
def accumulate(steps: Array, start: int, totals: Array, curves: Array) -> None:
    """Running sums of the steps from column `start`, on top of the totals, as points x records."""
    for block in range(0, len(totals), 16):
        for g in range(curves.shape[0]):
            before = curves[g - 1] if g else totals
            for i in range(uint64(block), uint64(min(block + 16, len(totals)))):
                curves[g, i] = before[i] + steps[i, start + g]
