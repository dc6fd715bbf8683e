"""Text in tables, for a terminal or a spreadsheet."""


def align(rows: list[list[str]], text_columns: int = 1) -> list[str]:
    """Pad cells into columns: the first `text_columns` flush left, and the numbers flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * text_columns + ">" * (len(widths) - text_columns)
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)) for row in rows]


def as_spreadsheet_text(name: str) -> str:
    """Escape a name such as "=A1", which a spreadsheet would run as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
