"""Numbers from the environment."""

import os

from kg_pipeline.schema.errors import KgError


def whole_number(variable: str, default: int) -> int:
    given = os.environ.get(variable, "").strip() or str(default)
    if not given.isdecimal() or not int(given):
        raise KgError(f'${variable} is "{given}". Give a whole number above 0, or unset it.')
    return int(given)
