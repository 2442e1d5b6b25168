import pytest

from compatgrid.model.dates import read_as_of


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("2025/3/4", "2025-03-04"),
        ("2025-03-24T16:00:00Z", "2025-03-24T16:00:00Z"),
        ("2025-03-24 16:00z", "2025-03-24T16:00:00Z"),
        ("2025-03-24T16:00:00.987Z", "2025-03-24T16:00:00Z"),
        ("2025-03-25T01:30:00+09:30", "2025-03-24T16:00:00Z"),
    ],
)
def test_a_day_or_an_instant_has_one_spelling(text, read):
    assert read_as_of(text) == read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2025-03-24T16:00", "has no time zone"),
        ("2025-03-24T25:00Z", "is not an instant"),
        ("0001-01-01T00:00+05:00", "is not an instant"),
        ("2025-02-30", "is not a date"),
    ],
)
def test_what_is_neither_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read_as_of(text)
