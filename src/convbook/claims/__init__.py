"""The papers' claims, as experiments that anyone can run again."""

from convbook.claims.claim import Claim
from convbook.claims.reproduction import (
    CLAIMS,
    comparisons,
    recorded,
    reproduce,
    seconds,
    select,
    settings,
)
from convbook.claims.results import Result
from convbook.claims.shipped import first_filters, runs, tuning
from convbook.claims.table import Table

__all__ = [
    "CLAIMS",
    "Claim",
    "Result",
    "Table",
    "comparisons",
    "first_filters",
    "recorded",
    "reproduce",
    "runs",
    "seconds",
    "select",
    "settings",
    "tuning",
]
