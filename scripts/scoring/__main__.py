"""The command behind scripts/scoreboard."""

import json
import logging
from pathlib import Path

import click
from doc_tables import with_tables

from mcn_uima import McnError
from mcn_uima.files import atomic
from scoring.sets import DEV_SETS, TEST_SETS, prepare_set
from scoring.systems import Systems
from scoring.tables import make_tables

ROOT = Path(__file__).resolve().parents[2]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dev", is_flag=True, help="Score the development sets, which are for tuning.")
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([*TEST_SETS, *DEV_SETS]),
    help="Score this set. May be repeated.",
)
@click.option("--encoder", default=ENCODER, metavar="NAME|FOLDER")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT / "out/scoreboard",
    help="For the models, both systems' output, and each set's result.json.",
)
@click.option(
    "--page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The page whose tables are rewritten.  [default: docs/benchmarks.md, after a run of the "
    "three test sets with the default encoder]",
)
def main(
    data: Path, dev: bool, only: tuple[str, ...], encoder: str, work: Path, page: Path | None
) -> None:
    """Score cTAKES, and mcn-uima after it, against the gold corpora under DATA.

    The models and cTAKES's output are kept in the work folder, so a second run repeats only
    mcn-uima's part. After a change to `build` or `train`, delete its `models` folder.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mcn_uima.scoreboard").setLevel(logging.INFO)
    names = only or (DEV_SETS if dev else TEST_SETS)
    if not page and names == TEST_SETS and encoder == ENCODER:
        page = ROOT / "docs/benchmarks.md"
    systems, results = Systems(work, encoder), {}
    try:
        for name in names:
            gold_set = prepare_set(name, data, work)
            mentions = gold_set.mentions()
            ctakes = systems.run_ctakes(gold_set, mentions)
            ours = systems.run_ours(systems.model(gold_set), ctakes, "ours")
            result = systems.compare(gold_set, ctakes, ours)
            result["linking"] = systems.link_gold_spans(gold_set, mentions)
            if gold_set.training:
                model = systems.fitted_model(gold_set, gold_set.training)
                ours = systems.run_ours(model, ctakes, "fitted")
                result["fitted"] = systems.compare(gold_set, ctakes, ours)
            atomic.write_file(work / name / "result.json", json.dumps(result, indent=1).encode())
            results[gold_set.title] = result
        tables = make_tables(results)
        click.echo("\n\n".join(tables.values()))
        if page:
            atomic.write_file(page, with_tables(page.read_text("utf-8"), tables).encode())
    except (McnError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main(prog_name="scripts/scoreboard")
