"""What the first text box shares with the full one."""

from PySide6.QtWidgets import QPlainTextEdit


def set_in_large_type(box: QPlainTextEdit) -> None:
    font = box.font()
    font.setPointSizeF(font.pointSizeF() + 2)
    box.setFont(font)
    box.document().setDocumentMargin(8)


def text_in(box: QPlainTextEdit) -> str:
    # The raw text, since `toPlainText` turns no-break spaces into plain ones.
    return box.document().toRawText().replace("\u2029", "\n")
