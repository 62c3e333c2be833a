"""Save a topic classifier, and open one. Unlike a pickle, the file cannot run code of its own."""

import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile

from sklearn.pipeline import Pipeline
from words import split_words

from multilogit import SoftmaxRegressionCV
from multilogit._extras import import_extra

# skops refuses a file that names anything but these and the types that it knows to be harmless.
TRUSTED = [f"{item.__module__}.{item.__name__}" for item in (SoftmaxRegressionCV, split_words)]


def save_model(model: Pipeline, path: Path) -> None:
    try:
        import_extra("skops.io", "example").dump(model, path, compression=ZIP_DEFLATED)
    except OSError as error:
        sys.exit(f"Cannot save the model: {error}. Choose another path with --save-model.")


def load_model(path: Path) -> Pipeline:
    try:
        model = import_extra("skops.io", "example").load(path, trusted=TRUSTED)
    except OSError as error:
        sys.exit(f"{path}: cannot be read: {error.strerror}.")
    except BadZipFile, KeyError, TypeError, ValueError:
        model = None
    if not (isinstance(model, Pipeline) and isinstance(model[-1], SoftmaxRegressionCV)):
        sys.exit(f"{path}: is damaged, or is not a model that --save-model wrote.")
    return model
