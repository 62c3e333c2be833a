"""Between the user's terms (labels, weights, `C`, raw columns) and the solver's."""
