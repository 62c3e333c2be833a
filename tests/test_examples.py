"""The topic example, the tables that it reads, and the notebook."""

import csv
import gzip
import io
import os
import pickle
import random
import re
import subprocess
import sys
import unicodedata
from importlib import import_module
from pathlib import Path

import nbformat
import numpy as np
import pytest
import skops.io
from nbclient import NotebookClient
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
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
    wrapped = r"\s+".join(map(re.escape, sentence.split())).replace(r"\-", r"-\s*")
    block = re.split(f'"{wrapped}"\n', output)[1].partition("\n\n")[0]
    shares = re.findall(r"^  (.+?) +>?([\d.]+)%", block, re.MULTILINE)
    return {topic: float(share) / 100 for topic, share in shares}, block


def test_default_run(example, tmp_path):
    output = subprocess.run(
        [sys.executable, "-W", "error", example.__file__],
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
        ("scikit-learn default", LogisticRegression()),
        ("multilogit", SoftmaxRegressionCV()),
    ]:
        model = make_pipeline(TfidfVectorizer(sublinear_tf=True), estimator).fit(X, y)
        probabilities = model.predict_proba(X_test)
        expected = [
            100 * model.score(X_test, y_test),
            log_loss(y_test, probabilities),
            calibration_error(y_test, probabilities, n_bins=7),
        ]
        printed = re.search(rf"{name} +([\d.]+)% +([\d.]+) +([\d.]+)", output).groups()
        assert list(map(float, printed)) == pytest.approx(expected, rel=1e-3, abs=1e-3)

    search, features = model[-1], model[0].transform(X_test)
    threshold = search.confidence_threshold(0.95)
    routed = probabilities.max(axis=1) >= threshold
    right = model.predict(X_test) == y_test
    assert 0.2 < routed.mean() < 0.9 and right[routed].mean() > 0.93
    assert f"{routed.mean():.1%} of the held-out documents can be routed unaided" in output
    assert f"{right[routed].mean():.1%} of those are right" in output
    sets = [set(search.classes_[row]) for row in search.predict_set(features, 0.95)]
    coverage = np.mean([label in topics for label, topics in zip(y_test, sets, strict=True)])
    assert coverage > 0.92
    assert f"{coverage:.1%} of the held-out documents' sets hold the true topic" in output

    runner_up, best = np.sort(probabilities)[:, -2:].T
    shares, block = prediction(output, X_test[best.argmax()])
    assert shares[y_test[best.argmax()]] > 0.99
    assert f"Routed to {y_test[best.argmax()]} unaided" in block
    ambiguous = X_test[runner_up.argmax()]
    shares, block = prediction(output, ambiguous)
    assert sum(shares.values()) == pytest.approx(1, abs=0.004)
    assert "Left for a person" in block
    assert set(re.search(r"set \(95%\): (.*)", block)[1].split(", ")) == sets[runner_up.argmax()]
    for topic in list(shares)[:2]:
        assert shares[topic] > 0.3
        words = re.findall(r"(\w+) [+-]\d", re.search(f"Words behind {topic}: .*", block)[0])
        assert words and set(words) <= set(re.findall(r"\w+", ambiguous.lower()))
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
    assert "No document can be routed unaided" in output
    assert "Left for a person" in block
    assert "No known word" in prediction(output, "zzz qqq")[1]
    assert "<svg" in Path("pets.svg").read_text(encoding="utf-8")
    assert not Path("reliability.png").exists()


def test_rare_label_and_repeated_texts(example, capsys):
    save(table([HEADER, *PETS * 3, ["tweeting chick", "bird"], ["chick sings", "bird"]]))
    example.main(["--data", "table.csv"])
    output = capsys.readouterr().out
    assert "62 documents, 3 topics" in output
    assert "repeat a training text" in output
    assert "most torn between two topics" in output


# Three words on sport, three on money, and three that say nothing.
VOCABULARIES = {
    "Chinese": "足球 比赛 教练 银行 股票 利率 今天 我们 已经",
    "Japanese": "サッカー 試合 監督 銀行 株価 金利 きょうは について でした",
    "Thai": "ฟุตบอล นักกีฬา ประตู ธนาคาร หุ้น ดอกเบี้ย วันนี้ ของ และ",
    "Bengali": "খেলা ক্রিকেট জুটি টাকা পুঁজি সুদ গুলো দের টিকে",
    "Hindi": "खेल टीम पारी पैसा पूँजी बैंक वाला में से",
    "Arabic": "مباراة فريق ملعب مصرف أسهم فائدة وال بال ها",
    "Korean": "축구 경기 감독 은행 주식 금리 에서 으로 입니다",
    "mixed": "NBA 比赛 ประตู ETF 株価 টাকা 今天 และ 에서",
}


@pytest.mark.parametrize("language", VOCABULARIES)
def test_any_script_is_classified(example, capsys, language):
    """No two texts share a whole run of letters, so only pieces of one can tell the topic."""
    words = VOCABULARIES[language].split()
    generator = random.Random(0)
    rows = {}
    while len(rows) < 80:
        label = generator.choice(["体育", "অর্থ"])
        parts = generator.choices(words[:3] if label == "体育" else words[3:6], k=2)
        parts += generator.choices(words[6:], k=3)
        rows["".join(generator.sample(parts, 5))] = label
    example.main(["--data", str(save(table([HEADER, *rows.items()]))), "--figure", "figure.svg"])
    assert float(re.search(r"multilogit +([\d.]+)%", capsys.readouterr().out)[1]) >= 95


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("iPhone手机", "iphone 手 机 手机"),
        ("বাংলাদেশ", "বাংলাদেশ বাংলা লাদে দেশ বাংলাদে লাদেশ"),
        ("माँ", "माँ"),
        ("Выборы в Москве", "выборы москве"),
        ("ＣＡＦＥ\N{COMBINING ACUTE ACCENT} foot\N{SOFT HYPHEN}ball", "café football"),
    ],
)
def test_terms(example, text, terms):
    assert example.split_words(text) == terms.split()


def test_english_is_split_as_scikit_learn_splits_it(example):
    texts, _ = example.read_table(example.CORPUS)
    texts += [text for text, _ in ROWS]
    assert list(map(example.split_words, texts)) == list(
        map(CountVectorizer().build_analyzer(), texts)
    )


def test_a_saved_model_classifies_as_the_trained_one(example, capsys):
    save(table([HEADER, *PETS, ["小猫", "$cat^$"], ["小猫睡觉", "$cat^$"], ["猫", "$cat^$"]]))
    sentences = ["a purring kitten", "猫, puppy"]
    example.main(["--data", "table.csv", "--save-model", "pets.model", *sentences])
    trained = capsys.readouterr().out
    save(table([["text"], [sentences[1]]]))
    command = ["--load-model", "pets.model", sentences[0], "--data", "table.csv"]
    loaded = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-W", "error", example.__file__, *command], encoding="utf-8"
    )
    assert "training on" not in loaded
    assert prediction(loaded, sentences[0])[0]["$cat^$"] > 0.7
    for sentence in sentences:
        assert prediction(loaded, sentence)[1].rstrip() == prediction(trained, sentence)[1]


def test_only_a_saved_model_is_opened(example):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    foreign = make_pipeline(CountVectorizer(analyzer=os.mkdir), SoftmaxRegressionCV())
    for content in (b"", pickle.dumps(Payload()), skops.io.dumps([1]), skops.io.dumps(foreign)):
        assert "is not a model" in error_line(example, "--load-model", str(save(content)), "ran")
    assert not Path("ran").exists()
    assert "cannot be read" in error_line(example, "--load-model", "absent", "kitten")


@pytest.mark.parametrize("option", ["--accuracy", "--coverage"])
def test_a_share_is_not_a_percentage(example, capsys, option):
    with pytest.raises(SystemExit):
        example.main([option, "95"])
    assert "must be between 0 and 1" in capsys.readouterr().err


def test_saving_never_replaces_the_table(example, capsys):
    content = save(table([HEADER, *PETS])).read_bytes()
    with pytest.raises(SystemExit):
        example.main(["--data", "table.csv", "--save-model", "./table.csv"])
    assert "name the same file" in capsys.readouterr().err
    assert Path("table.csv").read_bytes() == content
    assert "Cannot save" in error_line(example, "--data", "table.csv", "--save-model", "absent/m")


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


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("order", ["text label", "label text", "id text label", "label text id"])
@pytest.mark.parametrize("has_header", [True, False])
def test_quoted_and_unquoted_tables_lose_no_row(example, separator, order, has_header):
    """Texts that start or end with a quotation mark, in every mix, as two kinds of writer save."""
    names = order.split()
    numbers = {f"{name}_column": str(names.index(name) + 1) for name in HEADER}
    options = {} if has_header else numbers
    unquoted = ['"Open', 'a 12"', '"Never" she said', "plain, simple", 'the "best" one', '"']
    generator = random.Random(0)
    for _ in range(40):
        for texts in (unquoted, [*unquoted, "two\nlines", f"code:\n{separator}indented"]):
            rows = [[generator.choice(texts), label] for label in "abab"]
            cells = [
                [{"id": "7", "text": text, "label": label}[name] for name in names]
                for text, label in rows
            ]
            cells = [names] * has_header + cells
            if texts is unquoted:
                found = read(example, "\n".join(map(separator.join, cells)), **options)
            else:
                found = read(example, table(cells, delimiter=separator), **options)
            assert found == rows


@pytest.mark.parametrize("separator", ",\t|")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("text", ["line{0}one\nline two", "From:{0}bob\nTo:{0}ann"])
def test_a_quoted_text_may_hold_separators_and_lines(example, separator, order, text):
    rows = [
        *PETS[:3],
        [text.format(separator), "_dog"],
        *PETS[3:],
        [text.format(separator), "_dog"],
    ]
    assert (
        read(example, table([row[::order] for row in [HEADER, *rows]], delimiter=separator)) == rows
    )


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("order", [1, -1])
def test_stray_quotes_that_would_join_rows_are_named(example, separator, order):
    rows = [HEADER, *PETS[:3], ['"Open', "_dog"], *PETS[3:5], ['a 12"', "_dog"], *PETS[5:]]
    content = "\n".join(separator.join(row[::order]) for row in rows)
    line = error_line(example, "--data", str(save(content)))
    assert "line 5 opens a quotation mark that line 8 closes" in line


def test_stray_quotes_join_no_numbered_texts(example):
    texts = ["plain", '"Open', 'a 12"', "last"]
    path = save("id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)))
    assert [text for _, (text,) in example.read_columns(path, ["text"], None)] == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["Yes, he won", "No, she did", "A draw"],
        ["Yes, he won", "No, she did"],
        ["1,000 up", "2,5", "3"],
    ],
)
def test_one_text_a_line_is_not_cut(example, texts):
    for content in (
        "\n".join(texts),
        table([text] for text in texts),
        table(zip(texts, texts, strict=True)),
    ):
        assert [text for _, (text,) in example.read_columns(save(content), ["1"], None)] == texts


def test_blank_texts_are_skipped_and_counted(example, capsys):
    rows = [HEADER, ROWS[0], ["", "sports"], ["", ""], [" \n", "lonely"], *ROWS[1:]]
    assert read(example, table(rows)) == ROWS
    assert capsys.readouterr().err == "Skipped 2 rows with no text, starting at line 3.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzipped_table(example, encoding):
    Path("table.csv.gz").write_bytes(gzip.compress(CLEAN.encode(encoding)))
    assert list(map(list, zip(*example.read_table(Path("table.csv.gz")), strict=True))) == ROWS


def test_damaged_gzip(example):
    whole = gzip.compress(CLEAN.encode())
    for content in (CLEAN.encode(), whole[:-20], whole[:10] + b"\xff" * 40):
        Path("table.csv.gz").write_bytes(content)
        assert error_line(example, "--data", "table.csv.gz").startswith("table.csv.gz: cannot be")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", [[], [["Class", "Id", "Body"]], [["0", "1", "2"]]])
def test_columns_by_number(example, separator, header):
    rows = [[label, "7", text] for text, label in ROWS * 2]
    content = table([*header, *rows], delimiter=separator)
    assert read(example, content, text_column="3", label_column="1") == ROWS * 2


def test_a_header_of_numbers_is_matched_by_name(example):
    content = table([["0", "1"], *ROWS])
    assert read(example, content, text_column="0", label_column="1") == ROWS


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
    (CLEAN, ["--text-column", "0", "--label-column", "1"], "numbered 1 to 2"),
    ("a,b\nc,d\n", ["--text-column", "1", "--label-column", "3"], "no column 3"),
    (CLEAN, ["--label-column", "1"], "name the same column"),
    (table(ROWS), [], "give their numbers if there is no header"),
    ('"text"\t"label"\n"unclosed\tb\n', [], "line 2 has a quoted cell"),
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
    monkeypatch.setitem(sys.modules, "bs4", None)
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
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    assert 30 < int(re.search(r"(\d+)% can be routed unaided", printed)[1]) < 100
    topics = re.search(r"Prediction set: (.*)", printed)[1].split(", ")
    assert len(topics) > 1
    assert outputs[-1].data["text/plain"].partition(": probability")[0] in topics


def test_dask_example():
    script = Path(__file__).parent.parent / "examples" / "dask_cluster.py"
    output = subprocess.check_output([sys.executable, script], text=True, timeout=120)
    # The labels are drawn from a softmax whose best accuracy is about 0.69.
    assert 0.66 < float(re.search(r"Accuracy: (\S+)", output)[1]) < 0.72
