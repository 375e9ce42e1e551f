"""Running OpenROAD on a package, step by step. A step whose inputs have not changed is kept."""

import json
import logging
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from spikewright.energy.liberty.cells import with_one_table_a_pin
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.liberty.syntax import read_text
from spikewright.hw.export.yosys import YOSYS_VERSION, workspace
from spikewright.model.chunks import ignore_progress
from spikewright.model.errors import InputError, ToolError, errors_naming
from spikewright.progress import Advance, show_progress
from spikewright.runs.owned_files import Content, OwnedFolder, digest_content, digest_file
from spikewright.targets.asic import synthesis
from spikewright.targets.asic.floorplan import Floorplan, floorplan_def, plan_floor
from spikewright.targets.asic.package import CONSTRAINTS, Package

SYNTHESIS = "synthesis"
_RESULTS = (".odb", ".v", ".def", ".spef")
STEPS = {  # each one's title, and the suffixes of the files that it leaves beside its log
    "floorplan": ("Placing macros and the power grid", (".odb",)),
    "placement": ("Placing cells", (".odb",)),
    "clock": ("Building the clock tree", (".odb",)),
    "global-route": ("Routing globally", _RESULTS),
    "route": ("Routing in detail", (".odb", ".spef")),
    "repair": ("Repairing hold on the real wires", (".odb",)),
    "extraction": ("Extracting the wires", _RESULTS),
}
_SCRIPTS = Path(__file__).with_name("scripts")
_DONE = "steps.json"
_FAILED = "failed.log"
ACTIVITY = "activity.saif"
log = logging.getLogger(__name__)


def _as_tcl(value: object) -> str:
    """A process file's checks leave nothing in a value that braces would not quote."""
    words = value if isinstance(value, list | tuple) else [value]
    return "{" + " ".join(map(str, words)) + "}"


class _Progress:
    """Turns the lines that the placer and the router print into shares of a step."""

    def __init__(self, advance: Advance) -> None:
        self._advance = advance
        self._done = 0.0
        self._passes = 0

    def read(self, line: str) -> None:
        share = 0.0
        if "Number of violations" in line:
            self._passes += 1
        elif found := re.match(r"\s+Completing (\d+)%", line):
            # Each pass of the router is taken to do 30% of what is left.
            share = 1 - 0.7**self._passes * (1 - 0.3 * int(found[1]) / 100)
        elif found := re.match(r"\s+\d+ \|\s+(0\.\d+) \|", line):  # the placer's overflow
            share = 0.8 * (1 - float(found[1]))
        self._advance(max(share - self._done, 0))
        self._done = max(share, self._done)


class Layout:
    """The layout of `package` with the design kit in `kit`, kept in `subfolder` of `folder`.

    Attributes:
        path: Where its files are.
        libraries: The Liberty files of the standard `cells`, and then of each macro in use.
    """

    def __init__(self, package: Package, kit: Path, folder: OwnedFolder, subfolder: str) -> None:
        self.package = package
        self.kit = kit
        self.path = folder.path / subfolder
        self._folder = folder
        self._subfolder = subfolder
        self.kit_files = package.process.paths(package.macro_kinds)
        names = [name for own in self.kit_files.values() for name in own]
        for name in (name for name in names if not (kit / name).is_file()):
            raise InputError(f"{kit} has no {name}. Complete the design kit, or the process file.")
        self._key = json.dumps([digest_file(kit / name) for name in names])
        paths = [kit / name for name in self.kit_files["liberty"]]
        self.libraries = [LibraryFile(path, read_text(path)) for path in paths]
        self.cells = self.libraries[0]

    def _put(self, files: Mapping[str, Content], remove: Iterable[str] = ()) -> None:
        self._folder.put(
            {f"{self._subfolder}/{name}": own for name, own in files.items()},
            [f"{self._subfolder}/{name}" for name in remove],
        )

    def _done(self) -> dict[str, list[str]]:
        """For each finished step, the hash of its inputs and then the names of its files."""
        if self._folder.status(f"{self._subfolder}/{_DONE}") != "ours":
            return {}
        return dict(json.loads((self.path / _DONE).read_bytes()))

    def _step(self, step: str, inputs: object, work: Callable[[], Mapping[str, Content]]) -> None:
        """Do `work`, unless this step and all before it were done from the same `inputs`."""
        self._key = digest_content(json.dumps([self._key, inputs]))
        key, *names = self._done().get(step, [""])
        intact = all(self._folder.status(f"{self._subfolder}/{name}") == "ours" for name in names)
        if key == self._key and intact:
            log.info("The step '%s' is done already.", step)
            return
        files = work()
        # What later steps left is of another layout now.
        later = [SYNTHESIS, *STEPS][[SYNTHESIS, *STEPS].index(step) + 1 :]
        done = self._done() | {step: [self._key, *files]}
        stale = [name for each in later for name in done.pop(each, [""])[1:]]
        self._put({**files, _DONE: json.dumps(done, indent=1)}, [*stale, _FAILED])

    def synthesise(self) -> Floorplan:
        """Map the Verilog to cells, and plan a die for them."""
        package = self.package

        def work() -> dict[str, str]:
            with show_progress("Synthesising"):
                return synthesis.synthesise(package, self.cells.library)

        with errors_naming(self.cells.path):
            script = synthesis.synthesis_script(package, self.cells.library)
            self._step(SYNTHESIS, [package.rtl, script, YOSYS_VERSION], work)
        area_um2 = synthesis.cells_area_um2((self.path / synthesis.STATISTICS).read_text())
        return plan_floor(package.process, package.macros, area_um2)

    def _settings(self, plan: Floorplan) -> str:
        package = self.package
        cells = package.process.cells
        routing = package.process.routing
        power = package.process.power
        settings = {
            "top": package.top,
            "has_clock": int(package.has_clock),
            "lef_files": self.kit_files["lef"],
            "liberty_files": self.kit_files["liberty"],
            "rules_file": self.kit_files["rules"],
            "macros": [
                f"\n  {each.instance} {each.x} {each.y} {'MX' if each.flipped else 'R0'}"
                for each in plan.macros
            ],
            "supply_pins": power.supply_pins + power.macro_supply_pins,
            "ground_pins": power.ground_pins + power.macro_ground_pins,
            "gate_cell": cells.clock_gate.cell,
            "gate_output": cells.clock_gate.output,
            "gate_fanout": cells.clock_gate.fanout,
            "tap": cells.tap or "",
            "tap_distance": cells.tap_distance_um,
            "layers": [layer.name for layer in routing.layers],
            **cells.model_dump(include={"clock_buffers", "diode", "fillers", "dont_use"}),
            **routing.model_dump(exclude={"layers"}),
        }
        return "".join(f"set {name} {_as_tcl(value)}\n" for name, value in settings.items())

    def run(self, step: str, folder: Path, advance: Advance, **variables: str) -> str:
        """Run the script `step` in `folder`, which gains links to our files. Returns its log."""
        outputs = [step + end for end in STEPS[step][1]] if step in STEPS else []
        for path in self.path.iterdir():
            if not ((folder / path.name).exists() or path.name in outputs):
                (folder / path.name).symlink_to(path.resolve())
        threads = os.environ.get("OMP_NUM_THREADS") or str(os.cpu_count())
        progress = _Progress(advance)
        lines = []
        with subprocess.Popen(
            ["openroad", "-no_init", "-no_splash", "-threads", threads, "-exit", f"{step}.tcl"],
            cwd=folder,
            env=os.environ | variables | {"PDK_DIR": str(self.kit)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    progress.read(line)
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            self._put({_FAILED: "".join(lines)})
            errors = [line.strip() for line in lines if re.match(r"\[ERROR|Error", line)]
            reason = errors[0] if errors else f"It ended with status {process.returncode}."
            raise ToolError(
                f"OpenROAD failed in the step '{step}'. {reason} See {self.path / _FAILED}. "
                "The steps before it are kept."
            )
        return "".join(lines)

    def _work(self, step: str) -> dict[str, Content]:
        title, suffixes = STEPS[step]
        with workspace({}) as folder, show_progress(title) as advance:
            files: dict[str, Content] = {f"{step}.log": self.run(step, folder, advance)}
            return files | {step + end: (folder / (step + end)).read_bytes() for end in suffixes}

    def place_and_route(self, plan: Floorplan, last: str) -> None:
        """Take the synthesised netlist through each of `STEPS` up to `last`."""
        package = self.package
        scripts = {path.name: path.read_text() for path in _SCRIPTS.glob("*.tcl")}
        shared = {
            "settings.tcl": self._settings(plan),
            "floorplan.def": floorplan_def(plan, package.process, package.top),
            "power_grid.tcl": package.power_grid("VDD", "VSS"),
            CONSTRAINTS: package.constraints(),
        }
        self._put(scripts | shared)
        for step in list(STEPS)[: list(STEPS).index(last) + 1]:
            inputs = [shared, scripts["load.tcl"], scripts[f"{step}.tcl"]]
            self._step(step, inputs, lambda step=step: self._work(step))  # type: ignore[misc]

    def figures(self, step: str) -> dict[str, float]:
        """The figures in the log of a finished step, with the wires and violations of a route."""
        text = (self.path / f"{step}.log").read_text()
        found = dict(re.findall(r"^figure (\w+) (\S+)$", text, re.MULTILINE))
        for name, pattern in (
            ("routing_violations", r"Number of violations = (\d+)"),
            ("wire_um", r"Total wire ?length:? (?:= )?(\d+) um"),
        ):
            found |= {name: values[-1]} if (values := re.findall(pattern, text)) else {}
        return {name: float(value) for name, value in found.items()}

    def _power_mw(self, step: str, cells: str) -> float:
        """The dynamic power outside the macros, with the Liberty text `cells`."""
        with workspace({"cells.lib": cells}) as folder:
            text = self.run("power", folder, ignore_progress, STEP=step)
        watts = {
            group: (float(inside), float(switching))
            for group, inside, switching in re.findall(r"^(Macro|Total) +(\S+) +(\S+)", text, re.M)
        }
        return 1000 * (sum(watts["Total"]) - watts["Macro"][0])

    def power_mw(self, step: str, activity: str) -> tuple[float, float]:
        """OpenROAD's dynamic power of the cells and wires after `step`, under a SAIF `activity`.

        OpenROAD adds an input's table for any state to its tables for each state, and so counts a
        flip-flop's clock twice. The first figure is with one table for each such pin, and the
        second with the library as it is.
        """
        self._put({ACTIVITY: activity})
        with show_progress("Asking OpenROAD for its power") as advance:
            once = self._power_mw(step, with_one_table_a_pin(self.cells.library.group).text())
            advance(0.5)
            return once, self._power_mw(step, self.cells.text)
