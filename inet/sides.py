"""The two sides of a fitted law, against whose size its residual is measured."""

import numpy as np
import torch
from torch import Tensor

from .design import as_matrix
from .fit import Fit
from .terms import Term, time_order


def sides_of(fit: Fit) -> tuple[list[Term], Tensor]:
    """The law's terms, and their weights (2, term) in its leading side and in the rest.

    Terms with no unknown share the first column. In Faraday's law that is all of them, and their
    sum is the residual itself, so only the highest derivatives in time lead.
    """
    observation = fit.design.reading.observation
    terms, mixing = as_matrix([observation.terms_of(column) for column in fit.columns])
    orders = np.where(mixing[:, 0] != 0, list(map(time_order, terms)), -1)
    leads = orders == orders.max()
    if leads.all():
        leads[1:] = False
    lead = mixing[:, 0] * leads
    return terms, torch.from_numpy(np.array([lead, mixing @ fit.coefficients - lead]))
