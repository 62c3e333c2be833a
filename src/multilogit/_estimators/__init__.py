"""scikit-learn's contract: parameters, labels, fitted attributes and predictions."""
