"""Every built-in component. Defaults are WEKA's, so that an omitted option means what it does there."""

from adaptsense.models.pipelines.entries import dynamics, metas, predictors, preprocessing

BUILT_IN = (*preprocessing.ENTRIES, *predictors.ENTRIES, *metas.ENTRIES, *dynamics.ENTRIES)
