"""Images from any source, decoded once and divided honestly. Nothing here imports torch."""

from augaudit.data.dataset import About, Data, Split
from augaudit.data.load import Budget, load_data

__all__ = ["About", "Budget", "Data", "Split", "load_data"]
