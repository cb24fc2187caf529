"""`mcn-uima concepts`: lists a model's concepts, or those under some of them."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.errors import McnError
from mcn_uima.files.documents import real_path
from mcn_uima.messages import counted
from mcn_uima.records import Concept, is_cui
from mcn_uima.tables.mention_table import FORMATS, Row, columns, new_table
from mcn_uima.training.starter import model_folder
from mcn_uima.training.upgrade import open_model_folder

log = logging.getLogger(__name__)

_COLUMNS = ("concept_id", "cui", "name", "codes")


@click.command()
@options.model
@options.under
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The table to write: .csv, .parquet or .jsonl.",
)
@click.option("--force", is_flag=True, help="Overwrite the table.")
def concepts(model: str, under: tuple[str, ...], output: Path, force: bool) -> None:
    """List concepts, to join with the mention table.

    With --under, these are a concept and all its kinds, or an ingredient and all its products.
    """
    if output.suffix.lower() not in FORMATS:
        raise click.UsageError(f"-o takes a file that ends in {', '.join(FORMATS)}.")
    folder = model_folder(model)
    if real_path(output).is_relative_to(real_path(folder)):
        raise McnError(f"{output}: is inside the model. Name a file apart.")
    options.check_new(output, force)
    opened = open_model_folder(folder, to_link=False)
    chosen = opened.concepts.under(under) if under else opened.concepts

    import pyarrow as pa  # slow to import

    with new_table(output, pa.schema(map(columns(with_text=False).field, _COLUMNS))) as add:
        add(_rows(chosen))
    log.info("%s lists %s.", output, counted(len(chosen), "concept"))
    if filters := opened.manifest.filters:
        log.info("The model has only the concepts that `%s` kept.", " ".join(filters))


def _rows(concepts: Iterable[Concept]) -> Iterator[Row]:
    """Yield a row for each id under which a concept can stand in the mention table."""
    for concept in concepts:
        codes = [{"scheme": scheme, "code": code} for scheme, code in concept.codes]
        other_cuis = (id_ for id_ in concept.alternate_ids if is_cui(id_) and not concept.cui)
        for id_ in dict.fromkeys((concept.id, *concept.possible_cuis, *other_cuis)):
            cells = (id_, id_ if is_cui(id_) else None, concept.name, codes)
            yield dict(zip(_COLUMNS, cells, strict=True))
