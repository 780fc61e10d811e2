"""Saving a model and its data for pyhf's command line, cabinetry and HEPData."""

import copy
import math
from typing import Any

import numpy as np
import pyhf

from etmiss.stats._asymptotic import Asymptotic
from etmiss.stats._experiment import Experiment
from etmiss.stats._scan import Crossings


def workspace(model: pyhf.Model, data: Any = None, *, blind: bool = False) -> pyhf.Workspace:
    """The model and its data as a pyhf workspace, which is a dict for `json.dump`.

    Without data, and when blind, it holds the Asimov data for μ = 0 instead, from which other tools
    get the expected limit. Its measurement is named after the ``kind`` of the result.

    Parameters
    ----------
    model, data, blind
        As for `upper_limit`.

    Examples
    --------
    >>> from etmiss import stats
    >>> workspace(stats.model(signal=[5], backgrounds={"WW": [50]}), data=[53])["observations"]
    [{'name': 'main', 'data': [53.0]}]
    """
    config = model.config
    experiment = Experiment(model, data, blind)
    row = experiment.data_or_asimov(0)
    settings = {entry["name"]: entry for entry in copy.deepcopy(model.spec.get("parameters", []))}

    # Other tools need finite bounds, which must hold the limits and free rates of these data.
    tests = Asymptotic.of(experiment, row)
    crossings = Crossings(tests.cls, 0.95, 0, experiment.resolution(0), toys=False)
    largest = experiment.parameters(0)
    largest[config.poi_index] = max(crossings.upper(0), crossings.upper(5))
    for name in config.par_order:
        index = config.par_slice(name).start
        lower, upper = config.suggested_bounds()[index]
        if experiment.likelihood.upper[index] > upper:
            upper = max(upper, math.ceil(2 * largest[index]))
            settings.setdefault(name, {"name": name})["bounds"] = [[lower, upper]]

    auxiliary = iter(row[config.nmaindata :].tolist())
    for name in config.auxdata_order:
        nominal = list(config.param_set(name).auxdata)
        measured = [next(auxiliary) for _ in nominal]
        if not np.allclose(measured, nominal, rtol=1e-9, atol=1e-9):
            settings.setdefault(name, {"name": name})["auxdata"] = measured

    measurement = {"poi": config.poi_name, "parameters": list(settings.values())}
    return pyhf.Workspace(
        {
            "channels": model.spec["channels"],
            "measurements": [{"name": experiment.kind, "config": measurement}],
            "observations": [
                {"name": channel, "data": row[bins].tolist()}
                for channel, bins in config.channel_slices.items()
            ],
            "version": pyhf.schema.version,
        }
    )
