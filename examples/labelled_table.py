"""Read documents and their labels from a CSV or TSV file, as spreadsheets save them."""

import csv
import io
import math
import sys
import textwrap
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

from multilogit._extras import import_extra

# Strictest first. With a free choice, Western accents get read as those of other code pages.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
ROWS_SEARCHED_FOR_HEADER = 50


class TableError(Exception):
    """A fault in the user's file, described in one line."""


def read_table(
    path: Path, text_column: str = "text", label_column: str = "label", encoding: str | None = None
) -> tuple[list[str], list[str]]:
    """Return the documents and their labels, or raise `TableError`."""
    columns = [fold(text_column), fold(label_column)]
    if columns[0] == columns[1]:
        raise TableError("--text-column and --label-column name the same column.")
    # The default limit is shorter than a long document. This one fits a C long on Windows.
    csv.field_size_limit(2**31 - 1)
    # A combining accent would split its word in two.
    content = unicodedata.normalize("NFC", read_text(path, encoding))
    lines = io.StringIO(content, newline=None).readlines()
    separator, header_index = find_header(lines, columns)
    (_, header_cells), *rows = split_rows(lines, separator, header_index)
    header = [fold(cell) for cell in header_cells]
    for column in columns:
        if header.count(column) != 1:
            raise TableError(f"the header has {header.count(column)} columns named {column!r}.")
    named_width = max(index for index, name in enumerate(header) if name) + 1

    texts, labels = [], []
    for line, cells in rows:
        if len(cells) > len(header) and any(cells[named_width:]):
            raise TableError(
                f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
                f"Put double quotes round any text that contains {separator!r}."
            )
        row = dict(zip(header, cells, strict=False))
        text, label = (row.get(column, "") for column in columns)
        # Files that were joined end to end repeat their header.
        if not any(cells) or [fold(text), fold(label)] == columns:
            continue
        if not label:
            raise TableError(f"line {line} has no label. Label the row or delete it.")
        if not text:
            raise TableError(f"line {line} has no text. Fill it in or delete the row.")
        texts.append(text)
        labels.append(" ".join(label.split()))
    return texts, unify_spellings(labels)


def read_text(path: Path, encoding: str | None) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise TableError(f"cannot be read: {error.strerror}.") from error
    try:
        text = content.decode(encoding) if encoding else decode(content)
    except LookupError as error:
        raise TableError(f"--encoding {encoding!r} is not a known text encoding.") from error
    except UnicodeError as error:
        raise TableError(f"is not {encoding} text. Try another --encoding, or none.") from error
    if text is None or "\0" in text:
        raise TableError(
            "is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV, or pass --encoding."
        )
    return text.replace("\N{BYTE ORDER MARK}", "")


def decode(content: bytes) -> str | None:
    matches = import_extra("charset_normalizer", "example").from_bytes(
        content,
        cp_isolation=ENCODINGS,
        # Neither odd punctuation nor a document's language should count against an encoding.
        threshold=math.inf,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Its own ranking samples the file, and so can miss the few accents that prove it UTF-8.
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        return None
    if match.encoding == "cp1252" and not content.isascii():
        # Nearly any bytes are valid in this encoding, so the user should know that it is a guess.
        print("Read as Windows-1252. If words look wrong, pass --encoding.", file=sys.stderr)
    return str(match)


def find_header(lines: list[str], columns: list[str]) -> tuple[str, int]:
    """Return the separator, and the index of the line where a row names both columns."""
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        index = 0
        for cells in islice(reader, ROWS_SEARCHED_FOR_HEADER):
            names = [fold(cell) for cell in cells if cell.strip()]
            missing = [column for column in columns if column not in names]
            if not missing:
                return separator, index
            if names:
                # The likeliest header has one of the columns, or else is the first split row.
                candidates.append((len(missing), len(names) < 2, index, missing, names))
            index = reader.line_num
    if not candidates:
        raise TableError("is empty.")
    *_, index, missing, names = min(candidates)
    found = textwrap.shorten(", ".join(map(repr, names)), 150, placeholder=" ...")
    raise TableError(
        f"has no column named {' or '.join(map(repr, missing))}; line {index + 1} has {found}. "
        "Name the header's columns with --text-column and --label-column."
    )


def split_rows(
    lines: list[str], separator: str, start: int, *, quoted: bool = True
) -> list[tuple[int, list[str]]]:
    """Return each row's first line number and its cells, from the line at index `start`."""
    reader = csv.reader(
        lines[start:],
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        # Otherwise an unclosed quote silently swallows the rows after it.
        strict=True,
    )
    rows = []
    line = start + 1
    try:
        for cells in reader:
            rows.append((line, [cell.strip() for cell in cells]))
            line = start + reader.line_num + 1
    except csv.Error as error:
        # Many TSV files have no quoting, so a quotation mark is part of the text.
        if quoted and separator == "\t" and '"' not in lines[start]:
            return split_rows(lines, separator, start, quoted=False)
        raise TableError(
            f"line {line} has a quoted cell that is not closed, or has more after its closing "
            'quote. Inside quotes, write a quotation mark as "".'
        ) from error
    return rows


def unify_spellings(labels: list[str]) -> list[str]:
    """Give labels that differ only in case their commonest spelling."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(fold(label), label)
    return [spellings[fold(label)] for label in labels]


def fold(name: str) -> str:
    """Return `name` without the differences of case, spacing and width that people don't notice."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
