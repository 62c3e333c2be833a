"""Read documents and their labels from a CSV or TSV file, as spreadsheets save them."""

import csv
import gzip
import io
import sys
import textwrap
import unicodedata
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path

from multilogit._extras import import_extra

# A row's first line number, and its cells.
type Row = tuple[int, list[str]]

# Rarest in prose first, which settles a tie between them.
SEPARATORS = "\t|;,"
# Files with these often have no quoting, so that a quotation mark is part of the text.
SELDOM_QUOTED = "\t|"
ROWS_SEARCHED = 50


class TableError(Exception):
    """A fault in the user's file, described in one line."""


def read_table(
    path: Path, text_column: str = "text", label_column: str = "label", encoding: str | None = None
) -> tuple[list[str], list[str]]:
    """Return the documents and their labels, or raise `TableError`."""
    texts, labels = [], []
    for line, (text, label) in read_columns(path, [text_column, label_column], encoding):
        if not label:
            raise TableError(f"line {line} has no label. Label the row or delete it.")
        texts.append(text)
        labels.append(" ".join(label.split()))
    labels = unify_spellings(labels)
    # People also number the columns of a file that has a header. It shows as a label used once.
    is_numbered = text_column.isdecimal() and label_column.isdecimal()
    lonely = [label for label, count in Counter(labels).items() if count == 1]
    if is_numbered and len(labels) > 3 and lonely == labels[:1]:
        note(f"Took the first row for a header, because no other has the label {labels[0]!r}.")
        return texts[1:], labels[1:]
    return texts, labels


def read_columns(path: Path, columns: list[str], encoding: str | None) -> list[Row]:
    """Return the cells in `columns` of the rows that have a text, which is the first column."""
    columns = [fold(column) for column in columns]
    # The default limit is shorter than a long document. This one fits a C long on Windows.
    csv.field_size_limit(2**31 - 1)
    content = unicodedata.normalize("NFC", read_text(path, encoding))
    if not content.strip():
        raise TableError("is empty.")
    lines = io.StringIO(content, newline=None).readlines()
    separator, start, header = find_layout(lines, columns)
    positions = [position_of(column, header) for column in columns]
    if len(set(positions)) < len(positions):
        raise TableError("--text-column and --label-column name the same column.")
    named_width = max((index + 1 for index, name in enumerate(header) if name), default=len(header))

    rows, blank_lines = [], []
    for line, cells in split_rows(lines, separator, start, positions):
        if len(cells) > len(header) and any(cells[named_width:]):
            raise TableError(
                f"line {line} has {len(cells)} cells, but the table has {len(header)} columns. "
                f"Put double quotes round any text that contains {separator!r}."
            )
        chosen = pick(cells, positions)
        # Files that were joined end to end repeat their header.
        is_header = any(header) and all(
            fold(cell) == header[position] for cell, position in zip(chosen, positions, strict=True)
        )
        if is_header or not any(cells):
            continue
        if chosen[0]:
            rows.append((line, chosen))
        else:
            blank_lines.append(line)
    if blank_lines:
        count = "1 row" if len(blank_lines) == 1 else f"{len(blank_lines)} rows"
        note(f"Skipped {count} with no text, starting at line {blank_lines[0]}.")
    return rows


def read_text(path: Path, encoding: str | None) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"cannot be read: {getattr(error, 'strerror', '') or error}.") from error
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
    if not content:
        return ""
    result = import_extra("bs4", "example").UnicodeDammit(
        content, user_encodings=["utf-8", "windows-1252"]
    )
    if result.contains_replacement_characters:
        return None
    if not result.original_encoding.startswith("utf"):
        # Nearly any bytes are valid in a code page, so the user should know that it is a guess.
        note(f"Read as {result.original_encoding.title()}. If words look wrong, pass --encoding.")
    return result.unicode_markup


def find_layout(lines: list[str], columns: list[str]) -> tuple[str, int, list[str]]:
    """Return the separator, the index of the table's first line, and each column's name.

    With no header, the names are empty.
    """
    # A header can name its columns with numbers too, as pandas does by default.
    names = [column for column in columns if not column.isdecimal()]
    wanted, searched = (names, ROWS_SEARCHED) if names else (columns, 1)
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        index = 0
        for cells in islice(reader, searched):
            header = [fold(cell) for cell in cells]
            found = [name for name in header if name]
            missing = [column for column in wanted if column not in found]
            if not missing and (names or all(map(str.isdecimal, found))):
                return separator, index, header
            if found:
                # The likeliest header has one of the columns, or else is the first split row.
                candidates.append((len(missing), len(found) < 2, index, missing, found))
            index = reader.line_num
    if not names:
        separator, width = find_separator(lines)
        if columns == ["1"] and is_punctuation(lines, separator):
            note(f"Took each line for one text, and {separator!r} for punctuation.")
            separator, width = "\t", 1
        return separator, 0, [""] * width
    *_, index, missing, found = min(candidates)
    listed = textwrap.shorten(", ".join(map(repr, found)), 150, placeholder=" ...")
    raise TableError(
        f"has no column named {' or '.join(map(repr, missing))}; line {index + 1} has {listed}. "
        "Name the columns with --text-column and --label-column, or give their numbers if "
        "there is no header."
    )


def find_separator(lines: list[str]) -> tuple[str, int]:
    """Return the separator that cuts the first rows most evenly, and their number of cells."""
    candidates = []
    for separator in SEPARATORS:
        for quoting in [csv.QUOTE_MINIMAL, csv.QUOTE_NONE][: 1 + (separator in SELDOM_QUOTED)]:
            reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)
            widths = Counter(map(len, islice(filter(None, reader), ROWS_SEARCHED)))
            for width, count in widths.most_common(1):
                candidates.append((count / widths.total() if width > 1 else 0, separator, width))
    _, separator, width = max(candidates, key=lambda candidate: candidate[0])
    return separator, width


def is_punctuation(lines: list[str], separator: str) -> bool:
    """Whether `separator` cuts the lines unevenly, or has a space after it, as it does in prose."""
    if separator in SELDOM_QUOTED:
        return False
    rows = list(filter(None, csv.reader(lines, delimiter=separator)))
    is_spaced = [cell.startswith(" ") for cells in rows for cell in cells[1:]]
    return len(set(map(len, rows))) > 1 or 2 * sum(is_spaced) > len(is_spaced)


def position_of(column: str, header: list[str]) -> int:
    if header.count(column) > 1:
        raise TableError(f"the header has {header.count(column)} columns named {column!r}.")
    if column in header:
        return header.index(column)
    if not 1 <= int(column) <= len(header):
        raise TableError(f"has no column {column}: its columns are numbered 1 to {len(header)}.")
    return int(column) - 1


def split_rows(lines: list[str], separator: str, start: int, positions: list[int]) -> list[Row]:
    """Return the rows from the line at index `start`, whether or not the file quotes its cells."""
    # A file that quotes neighbouring cells in its first row is quoted throughout.
    is_quoted = f'"{separator}"' in lines[start]
    may_be_unquoted = separator in SELDOM_QUOTED and not is_quoted
    reader = csv.reader(
        lines[start:],
        delimiter=separator,
        skipinitialspace=True,
        # Otherwise an unclosed quote silently swallows the rows after it.
        strict=True,
    )
    rows, spans = [], {}
    first = start
    try:
        for cells in reader:
            rows.append((first + 1, [cell.strip() for cell in cells]))
            last = start + reader.line_num - 1
            if last > first:
                spans[first + 1] = [split(line, separator) for line in lines[first : last + 1]]
            first = last + 1
    except csv.Error as error:
        if not may_be_unquoted:
            raise TableError(
                f"line {first + 1} has a quoted cell that is not closed, or has more after its "
                'closing quote. Inside quotes, write a quotation mark as "".'
            ) from error
    else:
        if is_quoted or not spans or not joins_rows(dict(rows), spans, separator, positions):
            return rows
        if not may_be_unquoted:
            line = min(spans)
            raise TableError(
                f"line {line} opens a quotation mark that line {line + len(spans[line]) - 1} "
                'closes, which joins whole rows. Quote such texts, and write a mark in them as "". '
                "If these lines are one row, quote every cell of the table's first row."
            )
    return [
        (number, split(line, separator)) for number, line in enumerate(lines[start:], start + 1)
    ]


def joins_rows(
    rows: dict[int, list[str]],
    spans: dict[int, list[list[str]]],
    separator: str,
    positions: list[int],
) -> bool:
    """Whether the `rows` of several lines, which `spans` holds unquoted, come from stray marks."""
    first, *others = filter(None, rows.values())
    # A text of several lines starts or ends part way through its row. Two stray quotation marks
    # enclose separators, and their lines are both whole rows.
    for line, span in spans.items():
        ends = span[0], span[-1]
        are_whole = all(all(pick(end, positions)) and not any(end[len(first) :]) for end in ends)
        n_separators = sum(len(cells) - 1 for cells in span)
        if not are_whole or n_separators < len(rows[line]):
            return False
    # A text can look like that too, but doesn't hold its table's labels or IDs in their places.
    for column in range(len(first)):
        known = {cells[column] for cells in others if column < len(cells)}
        if column in positions[1:] and len(known) < 2:  # too few labels are left to tell by
            return True
        has_ids = len(known) == len(others) and all(map(str.isdecimal, known))
        for line, span in spans.items():
            enclosed = Counter(pick(cells, [column])[0] for cells in span)
            enclosed -= Counter(pick(rows[line], [column]))
            if any(cell in known or (has_ids and cell.isdecimal()) for cell in enclosed if cell):
                return True
    if separator in SELDOM_QUOTED:
        note(f"Took the quoted lines from line {min(spans)} for one row.")
    return False


def split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in line.split(separator)]


def pick(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[position] if position < len(cells) else "" for position in positions]


def unify_spellings(labels: list[str]) -> list[str]:
    """Give labels that differ only in case their commonest spelling."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(fold(label), label)
    return [spellings[fold(label)] for label in labels]


def fold(name: str) -> str:
    """Return `name` without the differences of case, spacing and width that people don't notice."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def note(message: str) -> None:
    print(message, file=sys.stderr)
