"""The topic example, the tables that it reads, and the notebook."""

import csv
import io
import os
import re
import subprocess
import sys
import unicodedata
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from multilogit import SoftmaxRegressionCV
from multilogit.metrics import calibration_error

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
HEADER = ["text", "label"]
ROWS = [
    ["Le café coûte 5 €, déjà très cher", "économie"],
    ['Größere Änderungen; er sagte "nein"', "politics"],
    ["¿Ganó el niño?\n¡Sí, señor!", "sports"],
    ["“A eleição não está à vista” – it’s £5…", "politics"],
    ["Blåbærsyltetøy på Ærø", "économie"],
]
PETS = [
    [f"{word} {place}", label]
    for word, label in [("purring kitten", "$cat^$"), ("barking puppy", "_dog")]
    for place in ["indoors", "outside", "upstairs", "today", "again", "here", "there", "nearby"]
] + [
    ["kitten naps", "$cat^$"],
    ["kitten eats", "$cat^$"],
    ["puppy naps", "_dog"],
    ["puppy eats", "_dog"],
]


def table(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


CLEAN = table([HEADER, *ROWS])


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    limit = csv.field_size_limit()
    yield import_module("topic_classification")
    csv.field_size_limit(limit)


def save(content):
    path = Path("table.csv")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(example, content, **options):
    return [list(row) for row in zip(*example.read_table(save(content), **options), strict=True)]


def error_line(example, *arguments):
    with pytest.raises(SystemExit) as stop:
        example.main(arguments)
    assert "\n" not in stop.value.code
    return stop.value.code


def prediction(output, sentence):
    block = output.partition(f'"{sentence}"\n')[2].partition("\n\n")[0]
    shares = re.findall(r"^  (.+?) +>?([\d.]+)%", block, re.MULTILINE)
    return {topic: float(share) / 100 for topic, share in shares}, block


def test_default_run(example, tmp_path):
    output = subprocess.run(
        [sys.executable, "-W", "error", "-W", "ignore::DeprecationWarning", example.__file__],
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    assert (tmp_path / "reliability.png").read_bytes().startswith(b"\x89PNG")
    assert "900 documents, 6 topics: training on 675, holding out 225." in output
    assert "225 rows can show only so much" in output
    assert "model-written and model-labelled" in output

    with example.CORPUS.open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    X, X_test, y, y_test = train_test_split(texts, labels, stratify=labels, random_state=0)
    for name, estimator in [
        ("multilogit", SoftmaxRegressionCV()),
        ("scikit-learn default", LogisticRegression()),
    ]:
        model = make_pipeline(CountVectorizer(), estimator).fit(X, y)
        probabilities = model.predict_proba(X_test)
        expected = [
            100 * model.score(X_test, y_test),
            log_loss(y_test, probabilities),
            calibration_error(y_test, probabilities, n_bins=7),
        ]
        printed = re.search(rf"{name} +([\d.]+)% +([\d.]+) +([\d.]+)", output).groups()
        assert list(map(float, printed)) == pytest.approx(expected, rel=1e-3, abs=1e-3)

    clear, ambiguous = example.SENTENCES
    assert not any(sentence in text.lower() for sentence in example.SENTENCES for text in texts)
    shares, block = prediction(output, clear)
    assert shares["politics"] > 0.9
    assert re.search(r"Words behind politics: .*election \+", block)
    shares, block = prediction(output, ambiguous)
    assert sum(shares.values()) == pytest.approx(1, abs=0.004)
    assert min(shares["sports"], shares["technology"]) > 0.2
    assert re.search(r"Words behind technology: .*server \+", block)
    assert re.search(r"Words behind sports: .*finals \+", block)
    assert re.search(r"^  health +.*patients", output, re.MULTILINE)


def test_own_table_and_sentences(example, capsys):
    save(table([["Body", "Animal"], *PETS], delimiter="\t").encode("utf-16"))
    options = "--data table.csv --text-column body --label-column animal --figure pets.svg"
    example.main(["a purring kitten", *options.split(), "zzz qqq"])
    output = capsys.readouterr().out
    assert "20 documents, 2 topics: training on 15, holding out 5." in output
    assert re.search(r"multilogit +100.0%", output)
    assert "model-written" not in output
    shares, block = prediction(output, "a purring kitten")
    assert shares["$cat^$"] > 0.7
    assert "No known word" not in block
    assert "No known word" in prediction(output, "zzz qqq")[1]
    assert "<svg" in Path("pets.svg").read_text(encoding="utf-8")
    assert not Path("reliability.png").exists()


def test_rare_label_and_repeated_texts(example, capsys):
    save(table([HEADER, *PETS * 3, ["tweeting chick", "bird"], ["chick sings", "bird"]]))
    example.main(["--data", "table.csv"])
    output = capsys.readouterr().out
    assert "62 documents, 3 topics" in output
    assert "repeat a training text" in output
    assert "highest and the lowest confidence" in output


def test_smallest_table_with_most_labels(example, capsys):
    rows = [[f"word{row % 7} item{row}", f"topic{row % 7}"] for row in range(28)]
    example.main(["--data", str(save(table([HEADER, *rows]))), "word3"])
    shares, _ = prediction(capsys.readouterr().out, "word3")
    assert next(iter(shares)) == "topic3"
    assert "(1 more)" in shares
    assert sum(shares.values()) == pytest.approx(1, abs=0.004)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_and_encodings(example, capsys, separator, encoding):
    assert read(example, table([HEADER, *ROWS], delimiter=separator).encode(encoding)) == ROWS
    assert ("Windows-1252" in capsys.readouterr().err) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("row", ROWS)
def test_one_accented_row_among_plain_ones(example, encoding, row):
    rows = [*PETS * 20, row, *PETS * 7]
    assert read(example, table([HEADER, *rows]).encode(encoding)) == rows


VARIANTS = {
    "header case and spaces": table([[" TEXT ", "Label\N{NO-BREAK SPACE}"], *ROWS]),
    "empty rows": table([[], HEADER, ["", ""], *ROWS, [], [" ", " ", ""]]),
    "title": table([["Export, text; 2024"], [], HEADER, *ROWS], delimiter=";"),
    "separator hint": "sep=;\r\n" + table([HEADER, *ROWS], delimiter=";"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "carriage returns": CLEAN.replace("\r\n", "\r"),
    "other columns": table([["", "label", "text"], *(["1", row[1], row[0]] for row in ROWS)]),
    "trailing separators": table([HEADER, *([*row, ""] for row in ROWS)]),
    "repeated header": table([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "label case and spaces": table([HEADER, *ROWS[:4], [ROWS[4][0], " ÉCONOMIE "]]),
    "combining accents": unicodedata.normalize("NFD", CLEAN),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(example, name):
    assert read(example, VARIANTS[name]) == ROWS


def test_very_long_document(example):
    rows = [["word, " * 50_000 + "end", "long"], *ROWS]
    assert read(example, table([HEADER, *rows])) == rows


def test_tab_separated_without_quoting(example):
    rows = [['"Never" she said', "a"], ['"Unclosed', "b"], ["Plain", "a"]]
    assert read(example, "\n".join(map("\t".join, [HEADER, *rows]))) == rows


def test_named_encoding(example):
    rows = [["Выборы в Москве", "политика"]]
    assert read(example, table([HEADER, *rows]).encode("cp1251"), encoding="cp1251") == rows
    assert read(example, CLEAN.encode("utf-8-sig"), encoding="utf-8") == ROWS


FAULTS = [
    ("", [], "is empty"),
    (b"PK\x03\x04\x14\x00\x00\x00", [], "Save it as CSV"),
    (CLEAN.encode("cp1252"), ["--encoding", "utf-8"], "is not utf-8 text"),
    (CLEAN, ["--encoding", "klingon"], "'klingon' is not a known text encoding"),
    (CLEAN, ["--label-column", "topic"], "no column named 'topic'; line 1 has 'text', 'label'"),
    ("Title\nbody;topic\na;b\n", [], "named 'text' or 'label'; line 2 has 'body', 'topic'"),
    (CLEAN, ["--label-column", "Text"], "the same column"),
    ("text,label,Label\na,b,c\n", [], "2 columns named 'label'"),
    (CLEAN + "no label here, \n", [], "line 8 has no label"),
    ("Title\n" + CLEAN + "no label here\n", [], "line 9 has no label"),
    (CLEAN + ",sports\n", [], "line 8 has no text"),
    (CLEAN + "one, two,sports\n", [], "line 8 has 3 cells"),
    (CLEAN + '"unclosed,sports\nnext,sports\n', [], "line 8 has a quoted cell"),
    ("text,label\n", [], "too few rows: 0"),
    (CLEAN, [], "too few rows: 5"),
    (table([HEADER, *PETS, ["chick", "bird"]]), [], "only one row labelled 'bird'"),
    (table([HEADER, *([text, "pet"] for text, _ in PETS)]), [], "only one label, 'pet'"),
    (table([HEADER, *([label, text] for text, label in PETS)]), [], "20 different labels"),
    (table([HEADER, *(["?", label] for _, label in PETS)]), [], "no words"),
]


@pytest.mark.parametrize(("content", "options", "cause"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_faulty_table_gets_one_line(example, content, options, cause):
    line = error_line(example, "--data", str(save(content)), *options)
    assert line.startswith("table.csv: ")
    assert cause in line


@pytest.mark.parametrize("path", ["absent.csv", "."])
def test_unreadable_path(example, path):
    assert error_line(example, "--data", path).startswith(f"{path}: cannot be read")


@pytest.mark.parametrize("figure", ["absent/figure.png", "figure.unknown"])
def test_unwritable_figure(example, figure):
    save(table([HEADER, *PETS]))
    line = error_line(example, "--data", "table.csv", "--figure", figure)
    assert line.startswith("Cannot save the figure")


def test_a_missing_package_names_the_extra(example, monkeypatch):
    monkeypatch.setitem(sys.modules, "charset_normalizer", None)
    assert 'pip install ".[example]"' in error_line(example)


def test_notebook(monkeypatch, tmp_path):
    notebook = nbformat.read(EXAMPLES / "cross_validation.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    # Keep the user's own kernels, profile and plotting backend out of the run.
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": EXAMPLES}}).execute()

    outputs = [output for cell in cells for output in cell.outputs]
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert outputs[-1].data["text/plain"].startswith("politics: probability")


def test_dask_example():
    script = Path(__file__).parent.parent / "examples" / "dask_cluster.py"
    output = subprocess.check_output([sys.executable, script], text=True, timeout=120)
    # The labels are drawn from a softmax whose best accuracy is about 0.69.
    assert 0.66 < float(re.search(r"Accuracy: (\S+)", output)[1]) < 0.72
