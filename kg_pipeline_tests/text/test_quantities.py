import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from iso4217 import Currency

from kg_pipeline.text.quantities import Quantities, read_quantities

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
            "|The budget for 2026 is 5000.|a budget of 5000 covers travel|a fee of five thousand"
            "|raise the budget from 4000 to 5000",
            (1200, "CHF"): "CHF 1'200.–|1'200.– CHF|SFr. 1'200|1200 Franken",
            (1500, None): "1.5 grand",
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
            (2.5e6, "USD"): "$2 and a half million|$2 million and a half|$2 million 500 thousand|$2.5 mm"
            "|two million, five hundred thousand dollars|25 hundred thousand dollars|$2.5¹ million|$2.5[^1] million"
            "|**$2.5** million|$2.5 \n  million|$2.5\xadmillion|$2,500,\u200b000|$2\u2009500\u2009000|$2.5m²",
            (1.2e7, "INR"): "₹1 crore 20 lakh|1 crore 20 lakh rupees|INR 1 cr 20 lakh",
            (500.5, "USD"): "$500 and 50 cents|$500 and 50¢|$500.50¹|$500.50[1]|$500.50*|$500.50 plus VAT"
            "|$500.50 and a half day off|$500.50 twice a year|$500.50 all in|$500.50 TOP UP",
            (10000, "USD"): "twice $5,000|$5,000 twice|double the $5,000|$5,000 x2|2 * $5,000|half of $20,000"
            "|two payments of $5,000|two $5,000 grants|$5,000 times two",
            (90000, "KWD"): "kwd 90k|90000kwd|90kKWD|KWD: 90,000|KD 90,000|90,000 Kuwaiti dinars|KWD 90,000.000",
            (9000, "CAD"): "$9,000 (CAD)|$9,000 in CAD|9,000 in Canadian dollars",
            (9000, "USD"): "$9,000 in CAD licences|$9,000 in all",
            (9000, "HRK"): "9,000 HRK",
            (5.5, "OMR"): "OMR 5 and 500 baisa",
            (5000, "CLP"): "CLP 5.000",
            (5000, "PHP"): "php 5,000|a 5,000 PHP bonus|PHP 5000 for lunch|₱5k|5,000 Philippine pesos",
            (500, "PKR"): "500 Pakistani rupees",
            (500, "JMD"): "J$500|500 jamaican dollars|$500 JMD",
            (500, "KZT"): "₸500|500 tenge",
            (500, "THB"): "500 Thai baht",
            (5e6, "KRW"): "5 million won",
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
            0.055: "5 and a half percent|5 & a half %|5 and 1/2 percent|5.5¹%|half of the 11%",
            0.0275: "two and three quarters percent",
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
            "amount": "$1.234|$1,23,4|$5-10k|$500 to $600|between 5 and 10 thousand dollars|$500 and $600"
            "|a few thousand dollars|thousands of euros|a six-figure budget|a budget of a few thousand|$5OO|$1e6"
            "|prices range from $10 to $20|budget of 1,23,4|budget of 4000-5000|the budget of 2026|$500 200 times"
            "|$1, 000|nineteen ninety dollars"
            "|R$ 5 mil|5 mil euros|€1,500 Mio.|3万5円|$500k-1m"
            "|approved 50k|Signed off on 1.2bn.|50k was approved|approved half a million for ads|approved 5,000"
            "|40 laptops at $2,000|3 seats at $500/month|$500 a week for 3 months|$50 per seat for 20 teams"
            "|a few laptops at $2,000 each|We need 40 laptops, and the vendor wants $2,000 each"
            "|$600 instead of $500 per seat for 10 seats|the 2026 licences at $50 each"
            "|$2 point 5 million|$5+ million|$50 odd thousand|$5 (million)|$500 (in thousands)|₹5 L|$5 × 10⁶|$50,\n500"
            "|$5,000 plus 2,000|$5,000 plus another $5,000|5 dollars 50|one fifty dollars|KWD 1.500|$5,000 up to 7,000"
            "|two thousand three thousand dollars|$" + "9" * 400,
            "percent": "10-15%|10–15%|10 to 15 percent|10% or 15%|a few percent|1,234%|2½%|1 1/2%"
            "|discounts from 10% to 15%|12 point 5 percent|twenty-odd percent|20+%|10% plus another 10%|10~20%",
            "amount currency": "$500 or €500",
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
        "approved ALL 1,200 laptops",
        "approved all 5,000 seats",
        "the TOP 100",
        "200 AMD servers",
        "3 PHP developers",
        "PHP 8.10",
        "the AMD 7950X",
        "CVE-2021-44228",
        "500 kgs",
        "200 pen drives",
        "500 brands",
        "proposal 7904 won",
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
            24000: "a dozen laptops at $2,000 each",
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


def test_every_iso_currency_is_read_on_either_side_of_its_number():
    for code in (currency.code for currency in Currency):
        for written in (f"90,000 {code}", f"{code} 90,000", f"90,000 {code.lower()}"):
            assert read_quantities(f"Approved {written} for Quorvane.") == (90000, code, None, (), (written,))


@pytest.mark.parametrize(
    "text",
    ["1500 pesos", "1 500 kr", "kr. 1.500,00", "1 500:-", "1,5 tkr", "Fr. 1'500", "1500元", "1,500 dinars", "Z$1500"],
)
def test_a_name_that_several_currencies_share_leaves_the_currency_unreadable(text):
    assert read_quantities(text)[:4] == (1500, None, None, ("currency",))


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
