"""What a row's features are measured from, to explain its prediction."""

import numpy as np

from multilogit._data.survey import Survey
from multilogit._typing import Array

# This many columns that are mostly zero, and are no one-hot levels, are a vocabulary.
_FEWEST_WORDS = 20
# Fewer documents than this may repeat too few words to show that, but have more words than rows.
_FEW_DOCUMENTS = 100
# Absence is no natural baseline for a column that is stored in more of the rows than this. The
# share is higher among words, the commonest of which are in most documents.
_USUALLY_STORED = 0.5
_ALWAYS_STORED = 0.9


def choose_baseline(survey: Survey, means: Array) -> tuple[Array, Array]:
    """Each column's origin, and whether it is a sparse measurement: one whose 0 is a value."""
    if survey.entries is None:
        return means, np.zeros(len(means), bool)
    reach = np.maximum(survey.highest, -survey.lowest)
    rare = reach[(reach > 0) & ~np.asarray(survey.is_stored_in(_USUALLY_STORED))]
    is_few_documents = survey.n_rows < min(len(means), _FEW_DOCUMENTS)
    has_counts = is_few_documents or np.count_nonzero(rare > 1) >= _FEWEST_WORDS
    has_words = is_few_documents or np.count_nonzero(rare != 1) >= _FEWEST_WORDS
    # Levels and TF-IDF stay within ±1.
    is_measurement = (reach > 1) & (not has_counts)
    is_usual = survey.is_stored_in(_ALWAYS_STORED if has_words else _USUALLY_STORED)
    return means * (is_measurement | is_usual), is_measurement
