"""Turns a board into Grafana's JSON."""

import itertools
import re
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from grafana.panels import Board, Panel

_SOURCE = options.DataSourceRef(type_val="prometheus", uid="rollcast-prometheus")
_TAG = "rollcast"
_COLUMNS = 24  # of Grafana's grid
_SEEN = "last_over_time(rollcast_seen_timestamp_seconds[$__range])"
_EVENTS = (
    "max_over_time(rollcast_event_timestamp_seconds[10m]) * 1000"  # Grafana wants milliseconds
)
_SELECTOR = re.compile(r"\b(rollcast_\w+|ALERTS)(?:\{([^}]*)\})?")


def as_json(board: Board) -> str:
    run = (
        dashboard.QueryVariable("run")
        .label("Run")
        .description("The runs that were seen in this time range, the latest first.")
        .datasource(_SOURCE)
        .query("query_result(sort_desc(max by (run_id, title) (" + _SEEN + ")))")
        .regex('/run_id="(?<value>[^"]+)".*title="(?<text>.*)"}/')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )
    policy = (
        dashboard.QueryVariable("policy")
        .label("Policy")
        .datasource(_SOURCE)
        .query('label_values(rollcast_weights_version{run_id="$run"}, policy)')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .current(model.VariableOption(text="All", value="$__all"))
    )
    siblings = (
        dashboard.DashboardLink("rollcast")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .include_vars(True)
        .keep_time(True)
    )
    built = (
        dashboard.Dashboard(f"rollcast: {board.name}")
        .uid(f"rollcast-{board.name}")
        .description(board.help)
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(run)
        .link(siblings)
    )
    if any(panel.per_policy for panels in board.rows.values() for panel in panels):
        built.with_variable(policy)
    ids = itertools.count(1)
    for title, panels in board.rows.items():
        built.with_row(dashboard.Row(title).id(next(ids)))
        across = len(panels) if _is_current(panels[0]) else 2 if len(panels) in (2, 4) else 3
        for panel in panels:
            built.with_panel(_panel(panel).id(next(ids)).span(_COLUMNS // across))
    whole: Any = built.build()
    for link in whole.links or []:
        link.placement = None  # the SDK's default hides them in a menu
    whole.annotations.list_val = [_annotations()]
    text: str = JSONEncoder(sort_keys=True, indent=1).encode(whole)
    return f"{text}\n"


def _annotations() -> dict[str, Any]:
    """The SDK has no fields for the options of Prometheus's annotations."""
    return {
        "name": "Events",
        "datasource": _SOURCE,
        "enable": True,
        "iconColor": "orange",
        "expr": _SELECTOR.sub(_of_the_run, _EVENTS),
        "step": "60s",
        "useValueForTime": True,
        "titleFormat": "{{kind}}",
        "tagKeys": "source,text",  # tags are shown as text, and an annotation's body as HTML
    }


def _is_current(panel: Panel) -> bool:
    return panel.kind in ("number", "word")


def _panel(panel: Panel) -> Any:
    built: Any = (
        _heatmap()
        if panel.kind == "heatmap"
        else _stat(panel)
        if _is_current(panel)
        else _graph(panel)
    )
    for letter, (legend, expression) in zip("ABCDEFGH", panel.queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).legend_format(legend)
        query.expr(_SELECTOR.sub(_of_the_run, expression)).datasource(_SOURCE)
        if panel.kind == "heatmap":
            query.format(PromQueryFormat.HEATMAP)
        built.with_target(query.instant() if _is_current(panel) else query.range())
    if panel.per_policy:
        built.repeat("policy").repeat_direction("v")
    built.title(panel.title).description(panel.help).unit(panel.unit).datasource(_SOURCE)
    return built.height(4 if _is_current(panel) else 8)


def _of_the_run(selector: re.Match[str]) -> str:
    matchers = filter(None, ['run_id="$run"', selector[2]])
    return f"{selector[1]}{{{', '.join(matchers)}}}"


def _graph(panel: Panel) -> timeseries.Panel:
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    built = timeseries.Panel().legend(legend).tooltip(tooltip)
    if panel.kind == "stack":
        built.stacking(common.StackingConfig().mode(options.StackingMode.NORMAL)).fill_opacity(60)
        built.line_interpolation(options.LineInterpolation.STEP_AFTER).min(0)
    if panel.log_scale:
        scale = common.ScaleDistributionConfig().type(options.ScaleDistribution.LOG).log(10)
        built.scale_distribution(scale)
    return built


def _stat(panel: Panel) -> stat.Panel:
    """A word is the legend of the one series that its query leaves."""
    modes = options.BigValueTextMode
    return (
        stat.Panel()
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(modes.NAME if panel.kind == "word" else modes.AUTO)
        .color_mode(options.BigValueColorMode.NONE)
        .graph_mode(options.BigValueGraphMode.NONE)
        .no_value("–")
    )


def _heatmap() -> heatmap.Panel:
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").steps(64)
    return heatmap.Panel().calculate(False).color(colours)
