"""Ids that a spreadsheet or a typist has changed."""

import pandas as pd

from abm.runtime.errors import InputError
from calibration.data.joins import near_misses


def refuse_respelled(given: pd.Index, known: pd.Index, noun: str) -> None:
    """An unknown id that differs from a known one only by zeros, case or spaces was meant to be that one."""
    for written, meant in near_misses(given, known):
        if meant not in given:
            raise InputError(f"the {noun} '{written}' is '{meant}' in the market. Write the ids alike.")
