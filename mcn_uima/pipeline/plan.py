"""Which files a run reads and where each goes. All refusals come here, before any work."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.pipeline.files import open_document, unzipped_name
from mcn_uima.text import counted
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import is_descriptor


@dataclass(frozen=True)
class Plan:
    output: Path
    sources: dict[str, str]
    """Each document's path, by its name under `output`. Strings take far less room than Paths."""
    passed_over: int

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[tuple[Path, Path]]:
        return ((Path(source), self.output / name) for name, source in self.sources.items())


def make_plan(inputs: Sequence[Path], output: Path, *, force: bool, gunzip: bool) -> Plan:
    real_output = _real(output)
    sources: dict[str, str] = {}
    passed_over = 0
    for top in inputs:
        is_tree = top.is_dir()
        for source in _walk(top, real_output) if is_tree else [top]:
            if is_tree and not _is_document(source):
                passed_over += 1
                continue
            _check_apart(source, real_output)
            relative = source.relative_to(top if is_tree else top.parent)
            name = str(unzipped_name(relative) if gunzip else relative)
            if name in sources:
                raise McnError(
                    f"{sources[name]} and {source} would both be written to {output / name}. "
                    "Name the folder above them, or run them apart."
                )
            sources[name] = str(source)
    if not sources:
        raise McnError(f"There is no .xmi or .xml document in {', '.join(map(str, inputs))}.")
    plan = Plan(output, sources, passed_over)
    _check_targets(plan, force)
    return plan


def _walk(folder: Path, real_output: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file of a tree, in order, through links to folders but not round their loops."""
    real = _real(folder)
    if real in above:
        return
    _check_apart(folder, real_output)
    for name in sorted(os.listdir(folder)):
        if (path := folder / name).is_dir():
            yield from _walk(path, real_output, (*above, real))
        else:
            yield path


def _is_document(path: Path) -> bool:
    suffix = unzipped_name(path).suffix.lower()
    # Like cTAKES, pass over hidden files, such as the `._note.xmi` that macOS leaves.
    if path.name.startswith(".") or suffix not in (".xmi", ".xml"):
        return False
    if suffix == ".xmi":
        return True
    try:
        with open_document(path) as file:
            return not is_descriptor(xml.root_tag(iter(lambda: file.read(4096), b"")))
    except DocumentError:
        return True  # it is reported when its turn comes


def _check_apart(path: Path, real_output: Path) -> None:
    real = _real(path)
    place = _real(path.parent) if path.is_symlink() else real
    inside = real.is_relative_to(real_output) or place.is_relative_to(real_output)
    if inside or real_output.is_relative_to(real):
        raise McnError(
            f"The output folder {real_output} overlaps the input {path}. Name a folder apart."
        )


def _check_targets(plan: Plan, force: bool) -> None:
    # A link inside the output folder could lead back to the input.
    for folder in {os.path.dirname(name) for name in plan.sources}:
        real = _real(plan.output / folder)
        if not real.is_relative_to(_real(plan.output)):
            raise McnError(f"{plan.output / folder}: is a link that leaves the output folder.")
        for name in map(str, (Path(folder), *Path(folder).parents)):
            if name in plan.sources or (plan.output / name).is_file():
                raise McnError(f"{plan.output / name}: would be both a file and a folder.")

    present = (target for _, target in plan if os.path.lexists(target))
    if not force and (first := next(present, None)):
        others = sum(1 for _ in present)
        more = f", with {counted(others, 'other')}" if others else ""
        raise McnError(f"{first}: already exists{more}. Pass --force to overwrite.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it survives a loop of links
