"""Findings are data, and become words last."""

import pandas as pd

from glmpdp.text import labels
from glmpdp.wording.sentence import say


def test_names_are_swapped_and_users_text_is_never_a_template():
    sentence = say(
        "{feature:name} is {levels:list}: {share:%} of {records:n:record}",
        feature="bm",
        levels=["{x}", 2009],
        share=0.25,
        records=1200,
    )
    assert (
        sentence.words({"bm": "Bonus: {malus}"})
        == "Bonus: {malus} is {x} and 2009: 25% of 1,200 records"
    )


def test_values_that_differ_print_differently():
    assert len(set(labels([1.0000000001, 1.0000000002]))) == 2
    assert len(set(labels(pd.date_range("2020", periods=3, freq="h")))) == 3
