"""A harness that runs mcn-uima's commands in the test's own process, which saves their start."""

from benchmarking.bench import Bench, Run
from benchmarking.data import Data
from click.testing import CliRunner

from mcn_uima.cli import main


class QuickBench(Bench):
    def command(self, name, *arguments, cores=None):
        result = CliRunner().invoke(main, [name, *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return Run(0, 0, result.stdout)


def quick_bench(data, work, encoder="", *, dev=False, scale=1):
    work.mkdir(exist_ok=True)
    folders, encoders = (work, work / "cache", work), [str(encoder)] * 3
    return QuickBench(Data(data, dev), *folders, *encoders, scale, "cpu", None, None)
