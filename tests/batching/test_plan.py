import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lingo_dm import LingoError
from lingo_dm.batching.cutting import Budget, cut_in_order
from lingo_dm.batching.mixing import Mix
from lingo_dm.batching.plan import Plan
from lingo_dm.batching.position import Schedule

BUDGETS = st.one_of(
    st.builds(Budget, st.integers(80, 900), st.just(0), st.booleans()),
    st.builds(Budget, st.just(0), st.integers(2, 40), st.booleans()),
)


def lengths(count, seed=0):
    rng = np.random.default_rng(seed)
    src = rng.gamma(4, 5, count).astype(np.int32).clip(2, 80)
    return src, (src * rng.normal(1.1, 0.15, count)).astype(np.int32).clip(2, 80)


def batches(epoch):
    return [epoch.batch(step, rank) for step, rank in np.ndindex(epoch.starts.shape)]


def assert_within(budget, widths, rows):
    assert 0 < len(rows) <= (budget.batch_size or budget.max_tokens // widths[rows].max())


@given(
    st.lists(st.tuples(st.integers(1, 400), st.floats(0.1, 5)), min_size=1, max_size=3),
    BUDGETS,
    st.integers(1, 4),
    st.integers(0, 2**40),
)
def test_every_epoch_keeps_to_the_budget_the_mix_and_one_length(corpora, budget, ranks, seed):
    sizes, weights = zip(*corpora, strict=True)
    src, tgt = lengths(sum(sizes), seed)
    plan = Plan(src, tgt, Mix.weighted(sizes, weights), budget, seed, ranks)
    try:
        steps = plan.steps
    except LingoError:
        assert len(src) < 2 * ranks or 0 < budget.max_tokens < 2 * 80
        return
    seen = np.zeros(len(src), int)
    for number in range(4):
        epoch = plan.epoch(number)
        assert epoch.starts.shape == (steps, ranks)
        for rows in batches(epoch):
            assert_within(budget, np.maximum(src, tgt), rows)
            np.add.at(seen, rows, 1)
        for own, draws in zip(np.split(seen, np.cumsum(sizes)[:-1]), plan.mix.draws, strict=True):
            assert own.sum() == draws * (number + 1) and np.ptp(own) <= 1
    assert seen.sum() == 4 * len(src)


@pytest.mark.parametrize("ranks", [2, 3, 64, 512])
@pytest.mark.parametrize("budget", [Budget(2048), Budget(0, 32)])
def test_many_ranks_see_each_pair_once_in_balanced_steps(ranks, budget):
    count = 3000 * ranks + 17
    src, tgt = lengths(count)
    epoch = Plan(src, tgt, Mix((count,), (count,)), budget, 0, ranks).epoch(1)
    assert np.array_equal(np.sort(np.concatenate(batches(epoch))), np.arange(count))
    tokens = np.array([len(rows) * (src[rows].max() + tgt[rows].max()) for rows in batches(epoch)]).reshape(
        -1, ranks
    )
    assert np.mean(1 - tokens.min(1) / tokens.max(1)) < 0.1


ROOMY = BUDGETS.filter(lambda budget: budget.batch_size or budget.max_tokens >= 160)


@given(st.lists(st.tuples(ROOMY, st.integers(1, 3), st.floats(0, 0.9)), min_size=1, max_size=3))
@pytest.mark.filterwarnings("error")
def test_an_epoch_is_finished_whatever_shapes_it_passes_through(legs):
    src, tgt = lengths(6000)
    seen, position, count = [], None, 0
    for number, (budget, ranks, share) in enumerate(legs):
        schedule = Schedule(Plan(src, tgt, Mix((6000,), (6000,)), budget, 3, ranks), "data", position)
        left = schedule.locate(count)[2]
        steps = left if number == len(legs) - 1 else int(left * share)
        for rank in range(ranks):
            seen += [rows for (rows, _), _ in zip(schedule.batches(count, rank), range(steps), strict=False)]
        count += steps
        position = schedule.position(count)
    assert sorted(np.concatenate(seen)) == list(range(6000))
    assert schedule.locate(count)[:2] == (1, 0)


@given(st.lists(st.integers(2, 1200), max_size=60), BUDGETS, st.integers(1, 5))
def test_evaluation_batches_cover_every_row_in_equal_steps(widths, budget, ranks):
    widths = np.array(widths, np.int32)
    sizes = cut_in_order(widths, budget, ranks)
    assert sizes.sum() == len(widths) and len(sizes) % ranks == 0
    for rows in np.split(np.arange(len(widths)), sizes.cumsum()):
        if len(rows) > 1:
            assert_within(budget, widths, rows)
