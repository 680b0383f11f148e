"""`Table`: cells of text and mathematics, and their Markdown, HTML and CSV."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any, TypeAlias

import sympy as sp

from ..theory.certified.elementary import symbols_of
from ..theory.notation import latex, text
from ..theory.result import Grid, Maths, Part, Result, Row, as_html, as_text, row

Piece: TypeAlias = str | Maths | sp.Basic
Named = list[tuple[str | None, Any]]


@dataclass(frozen=True)
class Cell:
    """A string is text, and stays text. `note` stands under the table, once for all the cells that have it."""

    parts: tuple[Piece, ...] = ()
    note: tuple[Piece, ...] = ()


def cell(*parts: Piece, note: Sequence[Piece] = ()) -> Cell:
    return Cell(parts, tuple(note))


def mark(index: int) -> str:
    return (mark(index // 26 - 1) if index >= 26 else "") + ascii_lowercase[index % 26]


def marks_of(cells: Iterable[Cell]) -> dict[tuple[Piece, ...], str]:
    return {note: mark(i) for i, note in enumerate(dict.fromkeys(cell.note for cell in cells if cell.note))}


@dataclass(frozen=True, repr=False)
class Table(Result):
    """`to_latex`, `to_markdown`, `to_html` and `to_csv` each give the same text every time."""

    header: tuple[Cell, ...]
    body: tuple[tuple[Cell, ...], ...]
    remarks: tuple[tuple[Piece, ...], ...] = ()
    caption: str | None = None
    label: str | None = None
    names: Mapping[sp.Symbol, str] = field(default_factory=dict)

    def symbols(self) -> set[sp.Symbol]:
        cells = [each.parts + each.note for line in self.body for each in line]
        parts = [part for parts in (*cells, *self.remarks) for part in parts if isinstance(part, sp.Basic)]
        return set().union(*map(symbols_of, parts))

    def spelled(self, parts: Iterable[Piece], width: float = float("inf")) -> list[str | Maths]:
        """With the user's own symbols."""
        return [
            Maths(text(part, self.names), latex(part, self.names, width)) if isinstance(part, sp.Basic) else part
            for part in parts
        ]

    def _lines(self, marked: Any) -> tuple[list[list[list[Any]]], list[list[Any]]]:
        """The cells with the marks of their notes, and the lines under the table."""
        lines = [self.header, *self.body]
        marks = marks_of(cell for line in lines for cell in line)
        cells = [
            [[*self.spelled(c.parts), *([marked(marks[c.note])] if c.note else [])] for c in line] for line in lines
        ]
        notes = [[marked(letter), " ", *self.spelled(note)] for note, letter in marks.items()]
        return cells, [*map(self.spelled, self.remarks), *notes]

    def rows(self) -> list[Row]:
        cells, notes = self._lines(lambda letter: f" ({letter})")
        data = [[as_text(*parts) for parts in line] for line in cells]
        under: list[Part] = [part for note in notes for part in ("\n", *note)]
        return [row("table", Grid(cells), data=data), *([row("notes", *under[1:])] if notes else [])]

    def __repr__(self) -> str:
        lines = [self.caption] if self.caption else []
        return "\n".join([*lines, *(as_text(*line.parts).replace("\n (", "\n(").lstrip(" ") for line in self.rows())])

    def to_latex(self, width: float = 345.0) -> str:
        """A booktabs table for a text of this width in points; 230 suits one of two columns.

        It needs amsmath, amssymb and booktabs. A formula too wide for its cell moves to a note. A table that is too
        wide or too long even so continues in further ones.
        """
        from .booktabs import typeset

        return typeset(self, float(width))

    def to_markdown(self) -> str:
        def written(parts: list[Any]) -> str:
            return "".join(_markdown(part) for part in parts)

        (header, *body), notes = self._lines(_Superscript)
        lines = [list(map(written, header)), ["---"] * len(header), *(list(map(written, line)) for line in body)]
        blocks = [
            *([_markdown(self.caption)] if self.caption else []),
            "\n".join(f"| {' | '.join(c)} |" for c in lines),
        ]
        return "\n\n".join([*blocks, *map(written, notes)]) + "\n"

    def to_html(self) -> str:
        """Mathematics stands between \\( and \\), for MathJax or KaTeX."""

        def written(parts: list[Any]) -> str:
            return "".join(f"<sup>{part}</sup>" if isinstance(part, _Superscript) else as_html(part) for part in parts)

        def line(tag: str, cells: list[list[Any]], span: int = 1) -> str:
            start = f'<{tag} style="text-align: left"' + f' colspan="{span}"' * (span > 1)
            return "<tr>" + "".join(f"{start}>{written(parts)}</{tag}>" for parts in cells) + "</tr>"

        (header, *body), notes = self._lines(_Superscript)
        lines = [f'<table id="{html.escape(self.label)}">' if self.label else "<table>"]
        lines += [f"<caption>{as_html(self.caption)}</caption>"] if self.caption else []
        lines += [
            "<thead>",
            line("th", header),
            "</thead>",
            "<tbody>",
            *(line("td", cells) for cells in body),
            "</tbody>",
        ]
        lines += ["<tfoot>", *(line("td", [note], len(header)) for note in notes), "</tfoot>"] if notes else []
        return "\n".join([*lines, "</table>"]) + "\n"

    _repr_html_ = to_html

    def to_csv(self) -> str:
        """Plain mathematics, with each note in its cell. A cell that a spreadsheet would run gets a leading '."""

        def written(line: Sequence[Cell]) -> Iterator[str]:
            for each in line:
                parts = [*each.parts, *([" (", *each.note, ")"] if each.note else [])]
                plain = re.sub(r"\s*\n\s*", "; ", as_text(*self.spelled(parts)))
                plain = " ".join(plain.split())
                is_number = re.fullmatch(r"-[\d.]+(e[-+]?\d+)?", plain)
                yield "'" * (plain[:1] in ("=", "+", "-", "@") and not is_number) + plain

        stream = io.StringIO()
        csv.writer(stream, lineterminator="\n").writerows(map(written, (self.header, *self.body)))
        return stream.getvalue()


class _Superscript(str):
    pass


def _markdown(part: str | Maths) -> str:
    if isinstance(part, _Superscript):
        return f"<sup>{part}</sup>"
    if isinstance(part, Maths):
        return (
            "$"
            + part.latex.replace("<", r"\lt ")
            .replace(">", r"\gt ")
            .replace(r"\|", r"\Vert ")
            .replace("|", r"\vert ")
            .strip()
            + "$"
        )
    return re.sub(r"[\\`*_\[\]<>|$&#~]|^[-+=]|(?<=^\d)\.(?= )", r"\\\g<0>", re.sub(r"\s", " ", part))
