"""What every command does around its own work, and the options that all of them share."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, get_args

from abm.io.inputs import noting_inputs
from abm.runtime.errors import InputError
from abm.runtime.executor import using
from footfall.reports.output import Provenance, Result, load_result
from footfall.reports.output.folder import ResultFolder, claim_folder
from footfall.reports.output.manifest import Hashes, is_finished

Arguments = ParamSpec("Arguments")
AnyResult = TypeVar("AnyResult", bound=Result)


class SaveOptions(TypedDict, total=False):
    out: str | Path | None
    overwrite: bool


class LocalOptions(SaveOptions, total=False):
    resume: bool
    workers: int | None


class RunOptions(LocalOptions, total=False):
    scheduler: str | None


@dataclass
class Request(Generic[AnyResult]):
    """A command's work, with its input read and checked."""

    work: Callable[[ResultFolder | None], AnyResult]
    settings: Any
    """All that decides the result, after overrides. The Paths and DataFrames in it are hashed."""
    seed: int | None = None
    hashes: Hashes | None = None
    reopen: Callable[[Path], Any] = load_result
    """What resuming finished work gives, or None if there is more to do after all."""


def command(prepare: Callable[Arguments, Request[AnyResult]]) -> Callable[Arguments, AnyResult]:
    """Makes a public function of one that returns a `Request` and ends in `**_: Unpack[RunOptions]`.

    Type checkers read the shared options there. `help()` shows them as keywords, with their defaults.
    """
    *own, rest = signature(prepare).parameters.values()
    [offered] = get_args(rest.annotation)
    shared = [each for each in signature(perform).parameters.values() if each.name in offered.__annotations__]
    [returned] = get_args(signature(prepare).return_annotation)
    public = signature(prepare).replace(parameters=[*own, *shared], return_annotation=returned)

    @wraps(prepare)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> AnyResult:
        for name in keywords.keys() - public.parameters.keys():
            raise TypeError(f"{prepare.__name__}() got an unexpected keyword argument '{name}'")
        options: dict[str, Any] = {each.name: keywords.get(each.name, each.default) for each in shared}
        with noting_inputs():
            return perform(prepare.__name__, prepare(*arguments, **keywords), **options)

    vars(run)["__signature__"] = public
    return run


def perform(
    name: str,
    request: Request[AnyResult],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> AnyResult:
    """Claim `out`, do the work on the chosen workers, and save its result. Without `out`, write nothing."""
    provenance = Provenance.of(name, request.settings, request.seed, request.hashes)
    path = None if out is None else Path(out).expanduser()
    if resume:
        if path is None:
            raise InputError("To resume, name the folder of the earlier run with -o (`out` in Python).")
        if is_finished(path, provenance) and (finished := request.reopen(path)):
            finished.notice = f"This work was already finished, so {path} is left as it is."
            return finished
    claim = claim_folder(path, provenance, resume=resume, overwrite=overwrite) if path else nullcontext()
    with using(workers, scheduler), claim as folder:
        result = request.work(folder)
        result.provenance = provenance
        if folder:
            result.save(folder)
    return result


def is_yaml(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in (".yaml", ".yml")
