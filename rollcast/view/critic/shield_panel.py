"""The side panel for a shielded swarm: its controls, its certificate and its modes."""

from collections.abc import Sequence

import numpy as np
import viser

from rollcast.shared.telemetry.metrics import SHIELD_MODES
from rollcast.view.critic.axes import Axis
from rollcast.view.critic.presets import MAX_AGENTS, PRESETS, Preset
from rollcast.view.critic.swarm import COLOURS, Swarm
from rollcast.view.page import Page
from rollcast.view.run_panel import block

_AGENTS_PER_CLICK = 5


class ShieldPanel:
    """The scene reads the controls at each frame."""

    def __init__(self, page: Page, preset: str) -> None:
        gui = page.gui
        self.is_paused = gui.add_checkbox("Pause swarm", False)
        self.shows_surface = gui.add_checkbox("Surface", True)
        self.shows_grid = gui.add_checkbox("Grid", True)
        self._preset = gui.add_dropdown("Preset", list(PRESETS), initial_value=preset)
        self._preset.on_update(self._take_presets_agents)
        self._agents = PRESETS[preset].agents
        self._count = gui.add_button_group("", ["Fewer", "More"])
        self._count.on_click(self._change_agents)
        self._set_agents(self._agents)
        self._gui = gui
        self._choices: list[viser.GuiDropdownHandle[str]] = []
        self._axes: dict[str, Axis] = {}
        self._chosen: list[Axis] = []
        with gui.add_folder("Shield"):
            self._shares = gui.add_html("")
            self._plot = gui.add_uplot(
                (np.zeros(1), np.full(1, np.nan), np.full(1, np.nan)),
                (
                    {"label": "step"},
                    {"label": "one agent", "stroke": "#3282ff", "width": 2},
                    {"label": "mean", "stroke": "#c8c8c8", "width": 1},
                ),
                title="Certificate",
                scales={"x": {"time": False}},
                aspect=1.7,
                padding=(10, 5, 0, 0),
            )

    @property
    def preset(self) -> Preset:
        return PRESETS[self._preset.value]._replace(agents=self._agents)

    @property
    def axes(self) -> list[Axis]:
        """The two that are chosen. If a choice overlaps the other, that one gives way."""
        wanted = [self._axes[choice.value] for choice in self._choices]
        if wanted and wanted[0].overlaps(wanted[1]):
            changed = int(wanted[0] is self._chosen[0])
            wanted[1 - changed] = self._beside(wanted[changed], self._chosen[changed])
            self._choices[1 - changed].value = wanted[1 - changed].name  # type: ignore[misc]
        self._chosen = wanted
        return wanted

    def offer(self, axes: Sequence[Axis]) -> None:
        """An angle that is the whole state would leave no other axis, and so is left out."""
        usable = [axis for axis in axes if not all(map(axis.overlaps, axes))]
        self._axes = {axis.name: axis for axis in usable}
        self._chosen = [usable[0], self._beside(usable[0])]
        for index, label in enumerate(("Across", "Along")):
            first, order = self._chosen[index].name, self._count.order + (index + 1) / 10
            choice = self._gui.add_dropdown(
                label, list(self._axes), initial_value=first, order=order
            )
            self._choices.append(choice)

    def show(self, swarm: Swarm) -> None:
        if swarm.certificates:
            own, mean = np.transpose(swarm.certificates)
            self._plot.data = (np.arange(1.0 - len(own), 1), own, mean)
        if swarm.counts:
            counts = np.sum(swarm.counts, axis=0)
            bars = zip(SHIELD_MODES, counts / counts.sum(), COLOURS.tolist(), strict=True)
            self._shares.content = block("".join(_bar(*each) for each in bars))

    def _beside(self, axis: Axis, *preferred: Axis) -> Axis:
        return next(each for each in (*preferred, *self._axes.values()) if not each.overlaps(axis))

    def _take_presets_agents(self, _: object) -> None:
        self._set_agents(PRESETS[self._preset.value].agents)

    def _change_agents(self, _: object) -> None:
        sign = 1 if self._count.value == "More" else -1
        self._set_agents((self._agents // _AGENTS_PER_CLICK + sign) * _AGENTS_PER_CLICK)

    def _set_agents(self, count: int) -> None:
        self._agents = min(max(1, count), MAX_AGENTS)
        self._count.label = f"Agents: {self._agents}"


def _bar(mode: str, share: float, colour: Sequence[int]) -> str:
    return (
        '<div style="display: flex; align-items: center">'
        f'<span style="width: 8.5em">{mode} {share:.0%}</span><span style="flex: 1">'
        f'<div style="height: 0.7em; width: {share:.1%}; background: rgb{tuple(colour)}"></div>'
        "</span></div>"
    )
