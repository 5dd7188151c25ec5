import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.model.quantities import Quantities, read_quantities

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def table(rows):
    return [(text, value) for value, texts in rows.items() for text in texts.split("|")]


@pytest.mark.parametrize(
    ("text", "money"),
    table(
        {
            (500, "USD"): "$500 budget|**$500**|US$500|500$|500 dollars|$500/month|$500 for 3 seats|$500 to 3 vendors"
            "|in 2026 USD 500|in 2026 $500|raise tier 2 to $500|$500, yes, 500 USD|not $500|＄５００|-$500",
            (25000, "USD"): "USD 25000|USD25,000|25000usd|$25k|$25 thousand|twenty-five thousand dollars|USD $25,000",
            (1234.56, "EUR"): "€1.234,56|1 234,56 €|1\u202f234,56\u00a0EUR|EUR 1,234.56",
            (500, "EUR"): "Q3 500 EUR|on May 12 500 EUR|500,- €|500 EUR 3 times|five hundred euros",
            (1234, "EUR"): "€1,234",
            (1234.5, "CHF"): "CHF 1'234.50|1’234.50 Swiss francs",
            (100000, "INR"): "₹1,00,000|Rs. 1 lakh|one lakh rupees",
            (500, "CAD"): "C$500|$500 CAD|500 Canadian dollars",
            (500, "AUD"): "A$500",
            (2.5e6, "GBP"): "£2.5m|two and a half million pounds|two point five million quid|£2,500,000.",
            (1.1e9, "JPY"): "¥1.1bn",
            (1234000, "USD"): "$1.234 million|one million two hundred and thirty-four thousand dollars",
            (500000, "USD"): "half a million dollars",
            (5.5, "USD"): "five dollars and fifty cents|$5.50",
            (0.125, "USD"): "$0.125|$.125",
            (5000, None): "budget of 5000|Budget: 5,000|a 5k budget|We paid Tavi 5000 for it|an invoice for 5000"
            "|The budget for 2026 is 5000.|a budget of 5000 covers travel|5000 pesos|a fee of five thousand"
            "|raise the budget from 4000 to 5000",
            (1200, "CHF"): "CHF 1'200.–|1'200.– CHF|SFr. 1'200|1200 Franken",
            (1500, None): "1 500 kr|kr. 1.500,00|1 500:-|1,5 tkr|Fr. 1'500|1500元|1500 dirhams|1.5 grand",
            (3e6, "EUR"): "3 millions d'euros|3,0 Mio. €|3 Millionen Euro|3 millones de euros|3 milioni di euro"
            "|€3 miljoen|3000 TEUR|MEUR 3|3 M€",
            (2e9, "EUR"): "2 Mrd. Euro|EUR 2 Mrd|2 Md€|€2 Milliarden|2 milliards d’euros|€2 bil",
            (12.5, "EUR"): "12€50|€ (12.50)",
            (2e6, "BRL"): "R$ 2 milhões|R$ 2.000.000,00",
            (50000, "PLN"): "50 tys. zł|50 000,00 zł",
            (5e6, "SEK"): "5 MSEK|5 million Swedish kronor",
            (5e6, "RUB"): "5 млн ₽|5 000 000 руб.",
            (35000, "JPY"): "¥3.5万|3万5千円|3万5000円|３５，０００円",
            (1.2e8, "JPY"): "1億2000万円|1億2,000万円",
            (2e12, "INR"): "2 lakh crore rupees",
            (750000, "USD"): "three quarters of a million dollars|US $750k|750,000 U.S. dollars|٧٥٠٬٠٠٠ USD",
            (2500, "USD"): "twenty-five hundred dollars|$(2,500)|two point five k dollars",
            (500, "CZK"): "500 Kč",
            (2500, "AUD"): "AU $2,500",
            (2000, None): "a budget of 2000|it costs 2000",
            (600, "USD"): "$600, not $500|not $500 but $600|$600 instead of $500|from $500 to $600|$500 -> $600"
            "|raised to $600 from $500|$600 (was $500)|$600 rather than the usual $500|from $500 to 600",
        }
    ),
)
def test_an_amount_is_read_with_its_currency(text, money):
    assert read_quantities(text)[:4] == (*money, None, ())


@pytest.mark.parametrize(
    ("text", "percent"),
    table(
        {
            0.25: "25%|25 %|a 25% discount|25%off|25 percent|25 per cent|25pct|twenty-five percent|discount of 25%",
            0.125: "12,5%|12.5%|twelve and a half percent",
            0.07: "7%|7% for 6 months|7% or 3 free months|I am 100% sure that 7% is fine",
            0.15: "fifteen percent|from 10% to 15%|from 10 to 15%|15% instead of 10%|raise discounts from 10% to 15%",
            0.2: "٢٠٪|２０％|%20|20 Prozent|20 pour cent|20 por ciento|a fifth off|1/5 off",
            0.5: "half price|half off|at half the price",
            1 / 3: "a third off|a one-third discount",
            0.0025: "25 bps|a quarter percent|a quarter of one percent|point two five percent",
            0.04125: "4.125%",
            0.005: "50 basis points|half a percent|.5%",
            1.0: "a 100% refund|one hundred percent",
        }
    ),
)
def test_a_percentage_is_an_exact_fraction(text, percent):
    assert read_quantities(text)[:4] == (None, None, percent, ())


@pytest.mark.parametrize(
    ("text", "fields"),
    table(
        {
            "amount": "$1.234|$1,23,4|$5-10k|$500 to $600|between 5 and 10 thousand dollars|$500 and $600|$500 or €500"
            "|a few thousand dollars|thousands of euros|a six-figure budget|a budget of a few thousand|$5OO|$1e6"
            "|prices range from $10 to $20|budget of 1,23,4|budget of 4000-5000|the budget of 2026|$500 200 times"
            "|$2 hundred thousand|$1, 000|nineteen ninety dollars"
            "|R$ 5 mil|5 mil euros|€1,500 Mio.|3万5元|$500k-1m"
            "|approved 50k|Signed off on 1.2bn.|50k was approved|approved half a million for ads|approved 5,000"
            "|40 laptops at $2,000|3 seats at $500/month|$500 a week for 3 months|$50 per seat for 20 teams"
            "|a few laptops at $2,000 each|We need 40 laptops, and the vendor wants $2,000 each"
            "|$600 instead of $500 per seat for 10 seats|the 2026 licences at $50 each"
            "|two thousand three thousand dollars|$" + "9" * 400,
            "percent": "10-15%|10–15%|10 to 15 percent|10% or 15%|a few percent|1,234%|2½%|1 1/2%"
            "|discounts from 10% to 15%",
            "amount percent": "a discount of 15|50 off|$5 or $6 at 1% or 2%",
        }
    ),
)
def test_a_doubtful_value_is_unreadable_and_never_guessed(text, fields):
    found = read_quantities(text)
    assert (found.amount, found.percent, found.unreadable) == (None, None, tuple(fields.split()))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "valid for 6 months",
        "release 2.1",
        "the 2026 budget",
        "the budget for 2026",
        "Budget 2026",
        "the Q3 budget",
        "the phase 2 budget",
        "pay by 2027",
        "pay 12 May",
        "payment is 2026-05-12",
        "Pay invoice 4521.",
        "ticket 4521 refund",
        "PROJ-4521 budget",
        "We spent 3 days on it",
        "We spent a few more hours",
        "We paid 3 local contractors",
        "pay one of them",
        "a budget of 5000 tokens",
        "a 500 ms budget",
        "the budget is 3 engineers",
        "thousands of users",
        "upgrade to PHP 8",
        "try 500",
        "5 pounds of flour",
        "my two cents",
        "echo $HOME",
        "https://example.com/q3%20plan/50%25?cost=500",
        "plan%202026%20final.md",
        "100% sure",
        "I agree 100%.",
        "the 95th percentile",
        "approved 50k users",
        "approved the 4k monitor",
        "approved 4521",
        "approved 2.1.3",
        "a grand total",
        "5 grand pianos",
        "a third of the team",
        "took the second half off",
        "R 4.2 in RM 101",
        "1080p at 9600 bps",
        "3万人",
    ],
)
def test_other_numbers_raise_no_alarm(text):
    assert read_quantities(text) == Quantities(None, None, None, (), ())


@pytest.mark.parametrize(
    ("text", "amount"),
    table(
        {
            80000: "40 laptops at $2,000 each|40 x $2,000|$2,000 × 40|40 laptops @ $2,000|$2,000 each for 40 laptops"
            "|forty new Dell laptops for $2,000 apiece|40 laptops at $2,000 each, $80,000 in total"
            "|Gave 40 engineers a $2,000 bonus each.|40 laptops ($2,000 each)",
            6000: "$500 per month for 12 months|$500/mo for a year|12 months at $500 a month|$500 monthly x 12 months"
            "|$50 per seat per month for 10 seats for 12 months|60 hours at $100/hr|$30 a head for 200 people"
            "|$250 a month for two years|a 12-month contract at $500 per month",
            500: "$500 each|$500 a month for 3 seats|3 seats for $500|$500 a month, starting in 3 months"
            "|We met 3 vendors. Chairs are $500 each.|$500 per seat for 12 months|ticket 12 closes at $500",
        }
    ),
)
def test_a_unit_price_beside_its_count_is_the_total(text, amount):
    found = read_quantities(text)
    assert (found.amount, found.currency) == (amount, "USD")
    assert read_quantities("; ".join(found.written)).amount == amount


def test_one_doubtful_field_leaves_the_other_and_both_are_listed_as_written():
    found = read_quantities("10–15% off the 1\u00a0200 € plan for 6 months")
    assert found == Quantities(1200, "EUR", None, ("percent",), ("10–15%", "1\u00a0200 €"))


@seeded
@given(st.integers(0, 10**13), st.sampled_from([",.", ".,", " ,", "\u00a0,", "\u2009.", "'."]))
def test_a_formatted_amount_reads_back_in_any_locale(cents, marks):
    number = f"{cents // 100:,}.{cents % 100:02}".translate(str.maketrans(",.", marks))
    for written in (f"€{number}", f"{number} EUR"):
        assert read_quantities(f"Approved {written} for 3 seats.") == (cents / 100, "EUR", None, (), (written,))


@seeded
@given(st.integers(0, 9999), st.sampled_from(".,"))
def test_a_formatted_percentage_equals_the_fraction_that_a_rule_would_spell(points, mark):
    assert read_quantities(f"{points // 100}{mark}{points % 100:02}%").percent == float(f"0.{points:04}")


PIECES = "$|€|%|1|000|2026|.|,|'|-| | |k|half|a|point|five|million|and|budget of|from|to|dollars|cents|ſ|İ|٣|²"
PIECES += "|万|千| each| x |third| off|Mio"


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES.split("|")), max_size=20).map("".join))
def test_no_text_raises_and_an_unreadable_field_has_no_value(text):
    found = read_quantities(text)
    assert all(getattr(found, field) is None for field in found.unreadable)
    assert all(written in text for written in found.written)


@pytest.mark.parametrize("unit", ["1", " ", "1,", "111 ", "$1 ", "one ", "budget of ", "%", "1万", "2 x $1 each "])
def test_a_long_line_takes_linear_time(unit):
    started = time.process_time()
    read_quantities(unit * (10_000 // len(unit)))
    assert time.process_time() - started < 2


@pytest.mark.parametrize("words", ["one trillion trillion trillion two hundred", "one" + " trillion" * 8])
def test_words_for_a_number_beyond_all_money_are_unreadable(words):
    for text in (f"{words} dollars", f"{words} x {words} dollars x {words} x {words}"):
        assert read_quantities(text).unreadable == ("amount",)
