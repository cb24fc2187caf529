"""The command line, with one module for each command. Torch is imported only when needed."""

import logging
import sys
from typing import Any

import click
from tqdm import tqdm

from mcn_uima.cli.adapt import adapt
from mcn_uima.cli.annotate import annotate
from mcn_uima.cli.build import build
from mcn_uima.cli.check_gpu import check_gpu
from mcn_uima.cli.compare import compare
from mcn_uima.cli.concepts import concepts
from mcn_uima.cli.evaluate import evaluate
from mcn_uima.cli.info import info
from mcn_uima.cli.link import link
from mcn_uima.cli.omop import omop
from mcn_uima.cli.report import report
from mcn_uima.cli.serve import serve
from mcn_uima.cli.train import train
from mcn_uima.cli.typesystem import typesystem
from mcn_uima.errors import McnError, MissingLibrary


class _StderrHandler(logging.Handler):
    """Writes each log message as one line on standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage().replace("\r", "\\r").replace("\n", "\\n")
        tqdm.write(line, file=sys.stderr)


class _Commands(click.Group):
    """Sets up logging for a command, and shows its expected errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("mcn_uima"), _StderrHandler()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click then exits quietly, as `| head` expects
        except ImportError as error:
            raise click.ClickException(str(MissingLibrary(error))) from error
        except (McnError, OSError) as error:
            raise click.ClickException(str(error)) from error
        finally:
            log.removeHandler(handler)


@click.group(
    cls=_Commands,
    commands=[
        annotate,
        omop,
        link,
        build,
        adapt,
        train,
        evaluate,
        compare,
        info,
        check_gpu,
        concepts,
        report,
        serve,
        typesystem,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Exit status: 0 all done, 1 could not run, 2 wrong usage, 3 some documents failed.",
)
@click.version_option(package_name="mcn-uima")
def main() -> None:
    """Link the mentions in UIMA XMI documents to UMLS concepts."""
