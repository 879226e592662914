from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli import options


def export(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The new folder.")],
    model: options.Model = options.STARTER,
) -> None:
    """Write a Transformer as a Hugging Face Marian folder, for transformers and CTranslate2."""
    from engine.store.export import export as write_marian

    print(write_marian(model, output))
