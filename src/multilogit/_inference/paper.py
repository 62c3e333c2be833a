"""A table of text cells, set as plain text, HTML or LaTeX. No cell is ever read as markup."""

import re
from dataclasses import dataclass
from html import escape
from unicodedata import category, east_asian_width

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # options, after a row's end
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


@dataclass(frozen=True)
class PaperTable:
    """Each row is a name and then numbers. A row of `statistics` has one number."""

    header: list[str]
    body: list[list[str]]
    statistics: list[list[str]]
    notes: list[str]

    def text(self) -> str:
        header, *rows = ([*map(one_line, row)] for row in (self.header, *self._rows()))
        widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]

        def line(row: list[str]) -> str:
            name, *cells = row
            padded = (" " * (w - _width(c)) + c for c, w in zip(cells, widths[1:], strict=True))
            return "  ".join([name + " " * (widths[0] - _width(name)), *padded]).rstrip()

        rule, lines = "-" * (sum(widths) + 2 * (len(widths) - 1)), [*map(line, rows)]
        lines.insert(len(self.body), rule)
        return "\n".join([rule, line(header), rule, *lines, rule, *map(one_line, self.notes)])

    def html(self) -> str:
        def line(row: list[str]) -> str:
            cells = "".join(f"<td>{escape(cell.strip())}</td>" for cell in row[1:])
            return f'<tr><th scope="row">{escape(row[0])}</th>{cells}</tr>'

        header = "".join(f'<th scope="col">{escape(name)}</th>' for name in self.header)
        notes = f'<td colspan="{len(self.header)}">{"<br>".join(map(escape, self.notes))}</td>'
        lines = [f"<thead><tr>{header}</tr></thead>", "<tbody>", *map(line, self._rows())]
        lines += ["</tbody>", f"<tfoot><tr>{notes}</tr></tfoot>"]
        return without_formulas("\n".join(["<table>", *lines, "</table>"]))

    def latex(self) -> str:
        def line(names: list[str], numbers: list[str]) -> str:
            return " & ".join([*map(_latex_text, names), *map(_latex_number, numbers)]) + r" \\"

        count = len(self.header)
        rows = [line(row[:1], row[1:]) for row in self._rows()]
        rows.insert(len(self.body), r"\hline")
        notes = [
            rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {_latex_text(note)}}} \\"
            for note in self.notes
        ]
        lines = [r"\hline", line(self.header, []), r"\hline", *rows, r"\hline", *notes]
        return "\n".join([rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}", *lines, r"\end{tabular}"])

    def _rows(self) -> list[list[str]]:
        blanks = [""] * (len(self.header) - 2)
        return self.body + [row + blanks for row in self.statistics]


def without_formulas(html: str) -> str:
    """Keep a notebook from reading dollar signs in names as formulas."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def one_line(text: str) -> str:
    """Spell out the characters that would break a line or steer a terminal."""
    return "".join(repr(c)[1:-1] if category(c) in ("Cc", "Zl", "Zp") else c for c in text)


def number(value: float, digits: int) -> str:
    """With `digits` decimals, unless those would show only zeros or too long a number."""
    is_plain = value == 0 or 10.0**-digits <= abs(value) < 1e7
    return f"{value:.{digits}f}" if is_plain else f"{value:.{max(digits - 1, 0)}e}"


def _width(text: str) -> int:
    spacing = (c for c in text if category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in spacing)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text.strip())
    text = re.sub(r"(.*?)(\*+)", r"{\1}^{\2}", re.sub(r",(?=\d)", "{,}", text))
    return f"${text}$" if text else ""
