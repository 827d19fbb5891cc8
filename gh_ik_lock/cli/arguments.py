"""What the user typed, checked before Blender is started."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from math import degrees, isfinite, radians
from pathlib import Path
from typing import Any

from ..cleanup.settings import FLOORS, ClipSettings, PlantSettings, RootSettings
from ..errors import IKLockError
from ..formats.engines import ENGINES
from ..formats.files import ALL_ENDINGS, ending
from ..options import Option
from .destinations import Job, among_inputs, clash, forgotten_output

SETTINGS = PlantSettings.by_alias() | ClipSettings.by_alias()
METAVARS = {"TIME_ABSOLUTE": "SECONDS", "ANGLE": "DEGREES"}
MOST_PROCESSES = 64
FOR_ENGINES = (".fbx", ".glb", ".gltf", ".vrm")


@dataclass(frozen=True)
class Call:
    jobs: list[Job]
    report: Path | None
    plot: Path | None
    armature: str | None
    actions: list[str]
    skips: list[str]
    all_actions: bool
    overwrite: bool
    processes: int
    #: Keyword arguments for `clean_actions`. A floor that is a name stands for that object.
    settings: dict[str, Any]
    engine: str | None
    #: For a retarget: the character's file. Every job then has the same target.
    onto: Path | None = None
    travel: str = "FIT"


def parse(argv: Sequence[str] | None, program: str) -> Call:
    """Raises SystemExit after printing help or a wrong call."""
    parser = argparse.ArgumentParser(
        program, description="Stop feet from sliding in animation files."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    clean = commands.add_parser(
        "clean",
        help="find when each foot is planted, and hold it there",
        description="Find when each foot is planted, and hold it there.",
        epilog=f"Formats, by file ending: {' '.join(ALL_ENDINGS)}",
    )
    clean.set_defaults(onto=None, travel="FIT")
    _add_options(clean, "a file; for several inputs, a folder")
    retarget = commands.add_parser(
        "retarget",
        help="put clips on another character, with their contacts",
        description="Write the character's file, with a clip for each input. The options of "
        "clean then apply to those clips, and --armature names the character's.",
        epilog=clean.epilog,
    )
    add = retarget.add_argument
    add("--onto", required=True, type=Path, metavar="CHARACTER", help="the character's file")
    add(
        "--travel",
        type=str.upper,
        choices=("FIT", "EXACT"),
        default="FIT",
        metavar="fit|exact",
        help="fit the character's legs, or keep the inputs' footprints; default: fit",
    )
    _add_options(retarget, "the file to write")
    words = sys.argv[1:] if argv is None else argv
    options = parser.parse_args(words)
    if options.onto:
        jobs = _retarget_jobs(options)
        if mistake := _retarget_mistake(options, jobs):
            retarget.error(mistake)
    else:
        jobs = _jobs(options)
        if mistake := forgotten_output(words, jobs[0]) or _mistake(options, jobs):
            clean.error(mistake)
    # An engine reads root motion from a joint.
    options.add_root |= bool(options.engine) and options.root_motion == "EXTRACT"
    return Call(
        jobs,
        options.report,
        options.plot,
        options.armature,
        options.action,
        options.skip,
        options.all_actions,
        options.overwrite,
        min(options.jobs, len(jobs)),
        {name: getattr(options, name) for name in (*SETTINGS, "bones")}
        | {"bake": not options.live},
        options.engine,
        options.onto,
        options.travel,
    )


def _add_options(parser: argparse.ArgumentParser, output: str) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="files, or folders of them")
    add("-o", "--output", required=True, type=Path, help=output)
    add(
        "--format", choices=[each[1:] for each in ALL_ENDINGS], help="for files written to a folder"
    )
    add("--overwrite", action="store_true", help="replace outputs, reports and plots that exist")
    add("--report", type=Path, metavar="REPORT.json", help="write contacts and slide as JSON")
    add("--plot", type=Path, metavar="PLOT.png", help="draw footprints and the contact timeline")
    add("--armature", metavar="NAME", help="default: the one that is animated and has legs")
    for flag, about in (
        ("--action", "a clip's name or a pattern such as 'Walk*'; default: the assigned clip"),
        ("--skip", "leave out these clips, of all or of those in --action"),
    ):
        add(flag, action="append", default=[], metavar="PATTERN", help=f"{about}. Can be repeated")
    add("--all-actions", action="store_true", help="clean every clip, each over its own range")
    add(
        "--engine",
        type=str.upper,
        choices=ENGINES,
        metavar="|".join(ENGINES).lower(),
        help="write the skeleton, axes and unit that this game engine needs",
    )
    add("-j", "--jobs", type=int, default=1, metavar="N", help="clean so many files at once")
    add("--bones", nargs="+", action="extend", metavar="NAME", help="limb ends; default: the feet")
    add("--live", action="store_true", help="keep the locks live and editable (.blend only)")
    for name, option in SETTINGS.items():
        flag = f"--{'no-' * (option.default is True)}{name.replace('_', '-')}"
        add(flag, dest=name, default=option.default, **_flag_for(name, option))


def _flag_for(name: str, option: Option) -> dict[str, Any]:
    about = option.about[0].lower() + option.about[1:]
    if option.default is True:
        return {"action": "store_false", "help": f"do not {about}"}
    if option.default is False:
        return {"action": "store_true", "help": about}
    if isinstance(option.default, str):
        values = [each[0] for each in option.choices]
        told = {"help": f"{about}; default: {option.default.lower()}"}
        if name == "floor":
            return told | {"type": _floor, "metavar": "auto|none|HEIGHT|OBJECT"}
        return told | {"type": str.upper, "choices": values, "metavar": "|".join(values).lower()}
    unit = METAVARS.get(str(option.looks.get("subtype")), "N")
    read, show = (radians, degrees) if unit == "DEGREES" else (float, float)

    def number(text: str) -> float:
        if not option.allows(value := read(float(text))):
            low, high = map(show, option.limits)
            raise argparse.ArgumentTypeError(f"must be from {low:g} to {high:g}")
        return value

    return {"type": number, "metavar": unit, "help": f"{about}; default: {show(option.default):g}"}


def _floor(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.upper() if text in [each.lower() for each in FLOORS] else text


def _jobs(options: argparse.Namespace) -> list[Job]:
    sources = list(dict.fromkeys(each for path in options.inputs for each in _files_at(path)))
    several = len(options.inputs) > 1 or options.inputs[0].is_dir()
    if not several and not options.output.is_dir():
        return [Job(sources[0], options.output, options.plot)]
    jobs = []
    for source in sources:
        name = f"{source.stem}.{options.format}" if options.format else source.name
        plot = options.plot
        if plot and several:
            plot = plot.with_name(f"{plot.stem}_{source.name}{plot.suffix}")
        jobs.append(Job(source, options.output / name, plot))
    return jobs


def _retarget_jobs(options: argparse.Namespace) -> list[Job]:
    """A folder of clips may also hold the character, and an earlier result."""
    others = {options.onto.resolve(), options.output.resolve()}
    found = (
        each
        for path in options.inputs
        for each in _files_at(path)
        if each == path or each.resolve() not in others
    )
    return [Job(source, options.output, None) for source in dict.fromkeys(found)]


def _retarget_mistake(options: argparse.Namespace, jobs: list[Job]) -> str:
    if not jobs:
        return "there is no input besides the character"
    if ending(options.output) not in ALL_ENDINGS:
        return f"the output must end in one of {', '.join(ALL_ENDINGS)}"
    written = Job(options.onto, options.output, options.plot)
    paths = filter(None, (options.output, options.report, options.plot))
    return among_inputs(paths, jobs) or _mistake(options, [written])


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = (each for each in path.iterdir() if each.is_file() and not each.name.startswith("."))
    found = sorted(each for each in visible if ending(each) in ALL_ENDINGS)
    if not found:
        raise IKLockError(
            f"{path}: the folder has no {', '.join(ALL_ENDINGS)} file. Check the path"
        )
    return found


def _mistake(options: argparse.Namespace, jobs: list[Job]) -> str:
    output = options.output
    if jobs[0].target == output and ending(output) not in ALL_ENDINGS:
        return f"the output must end in one of {', '.join(ALL_ENDINGS)}, or be a folder that exists"
    if jobs[0].target == output and options.format not in (None, ending(output)[1:]):
        return "--format does not match the output's ending"
    if (
        jobs[0].target != output
        and not output.is_dir()
        and (output.exists() or ending(output) in ALL_ENDINGS)
    ):
        return f"for several files, -o must name a folder, and {output} is not one"
    if options.live and any(ending(job.target) != ".blend" for job in jobs):
        return "--live needs a .blend as the output"
    if options.engine and any(ending(job.target) not in FOR_ENGINES for job in jobs):
        return f"--engine needs an output that ends in one of {', '.join(FOR_ENGINES)}"
    if options.root_motion == "EXTRACT" and any(ending(job.target) == ".vrma" for job in jobs):
        return "a .vrma has its travel on the hips, so --root-motion extract needs another format"
    if options.plot and ending(options.plot) not in (".png", ".svg", ".pdf"):
        return "the plot must end in .png, .svg or .pdf"
    if isinstance(options.floor, float) and not isfinite(options.floor):
        return "the height of --floor must be a number"
    return _clip_mistake(options) or clash(
        jobs,
        options.report,
        overwrite=options.overwrite,
        all_actions=bool(options.all_actions or options.action or options.skip),
    )


def _clip_mistake(options: argparse.Namespace) -> str:
    has_root, root = options.root_motion != "KEEP", RootSettings.by_alias()
    if options.all_actions and options.action:
        return "use either --action or --all-actions"
    if options.live and (options.loop or options.find_loop or has_root):
        return "--loop, --find-loop and --root-motion write keys, so they cannot go with --live"
    if not has_root and any(getattr(options, x) != root[x].default for x in root):
        return "the root's options need --root-motion"
    if options.root_motion == "REMOVE" and (options.add_root or options.root_smooth):
        return "--add-root and --root-smooth need --root-motion extract"
    return (
        "" if 1 <= options.jobs <= MOST_PROCESSES else f"--jobs must be from 1 to {MOST_PROCESSES}"
    )
