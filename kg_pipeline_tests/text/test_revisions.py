import pytest

from kg_pipeline.text.revisions import says_the_same


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Pay teh suplier", "Pay the supplier."),
        ("pay $5000 by e-mail", "Pay  $5,000 by email"),
        ("we dont recieve them rightnow", "We don’t receive them right now!"),
        ("Aproved for for the team", "Approved for the team"),
        ("buy a apple", "buy an apple"),
        ("Zoe\u0308 pays", "Zoë pays"),
    ],
)
def test_spelling_spacing_and_punctuation_change_nothing_that_is_said(old, new):
    assert says_the_same(old, new) and says_the_same(new, old)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("we can pay", "we can't pay"),
        ("we will now pay", "we will not pay"),
        ("hire them", "fire them"),
        ("including tax", "excluding tax"),
        ("paid weekly", "paid biweekly"),
        ("two million seats", "two billion seats"),
        ("for 1.5 years", "for 15 years"),
        ("rooms 1, 5", "rooms 15"),
        ("for 1000 seats", "for 1001 seats"),
        ("if stock < 5", "if stock > 5"),
        ("a margin of 5", "a margin of -5"),
        ("ship to Iran", "ship to Iraq"),
        ("plan A", "plan B"),
        ("Tavi pays Oda", "Oda pays Tavi"),
        ("批准五千元", "批准五千元每月"),
        ("批准五千元整", "批准五万元整"),
    ],
)
def test_a_small_change_of_substance_is_no_typo(old, new):
    assert not says_the_same(old, new) and not says_the_same(new, old)
