"""The Market view's state: which market is open, how it is set, and how far it has run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic, sleep

import numpy as np

from abm.io.documents import as_files
from abm.io.schema import confined_to
from abm.market import Market
from abm.runtime.errors import InputError
from abm.runtime.progress import report_progress
from abm.scenario import Scenario, load_scenario
from footfall.api.command import is_yaml
from footfall.api.run import run
from footfall.browser.state.sample import Sample
from footfall.browser.state.scene import Frame, Scene, groupings
from footfall.browser.state.sliders import with_settings
from footfall.browser.state.transfers import Uploads, zipped, zipped_tables
from footfall.browser.state.watching import WatchedModel
from footfall.browser.state.work import Work
from footfall.examples import examples_folder

EXAMPLES = {
    "Grocery shelf": "grocery.yaml",
    "Restaurants": "restaurants.yaml",
    "Delivery platform": "cuisine_filter.yaml",
    "Bandit tournament": "tournament.yaml",
    "Social learning": "social_learning.yaml",
    "Foraging": "foraging.yaml",
}
PLAY_SECONDS, SLOWEST_STEP = 10, 0.35
Settings = dict[tuple[str | None, str], float]


class Player(Work):
    """The model on screen is always `scenario`, run from its start: a new setting replays its steps."""

    model: WatchedModel
    base: Scenario
    """The scenario as it was opened, before any slider moved."""

    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self.uploads = Uploads(scratch)
        self.choices: dict[str, Callable[[], Scenario]] = {
            name: partial(load_scenario, examples_folder() / file) for name, file in EXAMPLES.items()
        }
        self.name, self.by, self.local = "", "product", 0
        self.segment: str | None = None
        self.selected: str | None = None
        self.settings: Settings = {}
        self.frame: Frame | None = None
        self.colors: dict[str, str] = {}
        self.playing = False
        self._plays = 0
        self._applied: Settings = {}
        self._samples: dict[int, Sample] = {}

    @property
    def scenario(self) -> Scenario:
        return self.model.market.scenario

    def open(self, name: str, scenario: Scenario | None = None) -> None:
        """Open one of the `choices`, or add `scenario` to them and open it."""
        self.cancel()
        if scenario is not None:
            self.choices[name] = lambda: scenario
        self.submit("market", partial(self._open, name), "Building the market")

    def _open(self, name: str) -> None:
        market = Market(self.choices[name]())
        sample, by, colors = Sample.of(market, 0), groupings(market)[0], dict[str, str]()
        model = WatchedModel(market, sample.rows)
        frame = Scene(model, 0, by, sample, colors).frame(None)
        self.base, self.segment = market.scenario, next(iter(market.scenario.segments), None)
        self.name, self.model, self.frame, self.selected = name, model, frame, None
        self.by, self.local, self.colors, self._samples = by, 0, colors, {0: sample}
        self.settings, self._applied, self.errors = {}, {}, {}

    def uploaded(self) -> None:
        self.cancel()
        self.submit("market", self._open_upload, "Building the market")

    def _open_upload(self) -> None:
        """Each scenario becomes a choice. Tables that come alone complete the scenario uploaded last."""
        arrived = [path for path in self.uploads.finish() if is_yaml(path)]
        # A variant is opened before its base, and a fitted market before its job.
        for path in sorted(arrived, key=lambda p: (p.name == "scenario.yaml", b"extends" in p.read_bytes())):
            file = path.relative_to(self.uploads.folder)
            self.choices.pop(name := f"Uploaded: {file.as_posix()}", None)
            self.choices[name] = partial(self._load_upload, file)
        if not (uploaded := [name for name in self.choices if name.startswith("Uploaded: ")]):
            raise InputError(
                "Upload a scenario's YAML file with its tables. A purchase log goes to Calibrate."
            )
        self._open(uploaded[-1])

    def _load_upload(self, file: Path) -> Scenario:
        with confined_to(self.uploads.folder):
            return load_scenario(self.uploads.folder / file)

    def _draw(self) -> None:
        scene = Scene(self.model, self.local, self.by, self._samples[self.local], self.colors)
        self.frame = scene.frame(self.selected)

    def _replay(self, market: Market, steps: int, also_watch: np.ndarray | None = None) -> None:
        """The old model stays on screen unless the new one gets as far."""
        watched = np.flatnonzero(self.model.watched)
        model = WatchedModel(market, watched if also_watch is None else np.union1d(watched, also_watch))
        while model.current_step < steps:
            report_progress("Replaying", model.current_step, steps)
            model.step()
        self.model = model

    def _step(self) -> None:
        if self.model.current_step < self.scenario.steps:
            self.model.step()
            self._draw()

    def step(self) -> None:
        self.pause()
        self.submit("play", self._step)

    def play(self) -> None:
        if self.model.current_step >= self.scenario.steps:
            self.reset()
        self.playing = True
        self._plays += 1
        self.submit("play", partial(self._play, self._plays, 0))
        self.changed()

    def _play(self, play: int, due: float) -> None:
        """One step, and then to the back of the queue, so that the other controls get their turn."""
        sleep(max(0, due - monotonic()))
        if not self.playing or play != self._plays:
            return
        due = monotonic() + min(SLOWEST_STEP, PLAY_SECONDS / self.scenario.steps)
        try:
            self._step()
        except Exception:
            self.playing = False
            raise
        if self.model.current_step >= self.scenario.steps:
            self.playing = False
        self.submit("play", partial(self._play, play, due))

    def pause(self) -> None:
        if self.playing:
            self.playing = False
            self.changed()

    def cancel(self) -> None:
        super().cancel()
        self.playing, self.settings = False, dict(self._applied)

    def reset(self) -> None:
        def restart() -> None:
            self._replay(self.model.market, 0)
            self._draw()

        self.pause()
        self.submit("play", restart)

    def set(self, key: str, value: float) -> None:
        self._change(self.settings | {(self.segment, key): value})

    def choose_segment(self, segment: str) -> None:
        self.segment = segment
        self.changed()

    def restore(self) -> None:
        self._change({})

    def _change(self, settings: Settings) -> None:
        def apply() -> None:
            if (wanted := self.settings) != self._applied:
                self._replay(Market(with_settings(self.base, wanted)), self.model.current_step)
                self._applied = wanted
                self._draw()

        self.settings = settings
        self.submit("sliders", apply, "Applying the settings")

    def show(self, by: str | None = None, local: int | None = None, customer: str | None = None) -> None:
        """Colour by another column, look at another local market, or look into a consumer."""

        def look() -> None:
            market = self.model.market
            rows = market.population.rows([customer] if customer else [])
            place = (
                int(market.population.local[rows[0]]) if customer else self.local if local is None else local
            )
            sample = self._samples.get(place) or Sample.of(market, place)
            if not self.model.watched[rows := np.union1d(rows, sample.rows)].all():
                self._replay(market, self.model.current_step, rows)
            if (by or self.by, place) != (self.by, self.local):
                self.colors = {}
            self.selected = customer or (self.selected if place == self.local else None)
            self.by, self.local, self._samples[place] = by or self.by, place, sample
            self._draw()

        self.submit("consumer" if customer else "play", look)

    def download_scenario(self) -> None:
        self.offer("scenario.zip", lambda: zipped(as_files(self.scenario, "scenario.yaml")))

    def download_tables(self) -> None:
        self.offer("tables.zip", lambda: zipped_tables(run(self.scenario)))

    def download_report(self) -> None:
        self.offer("report.html", lambda: run(self.scenario).report(dict(self.colors)).html().encode())
