"""Functional maximal correlation: the cost, the head, and the spectrum."""

from augaudit.hfmca.cost import FMCALoss, cost, cost_gradient, joint_moment
from augaudit.hfmca.head import HFMCALoss
from augaudit.hfmca.spectrum import Decomposition, decompose, leak_free_spectrum

__all__ = [
    "Decomposition",
    "FMCALoss",
    "HFMCALoss",
    "cost",
    "cost_gradient",
    "decompose",
    "joint_moment",
    "leak_free_spectrum",
]
