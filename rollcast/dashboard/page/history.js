// The charts, and the log of events.

import { byId, element, number, shape } from "./dom.js";

const [WIDTH, HEIGHT, RIGHT, TOP, BOTTOM] = [340, 130, 334, 8, 112];
const LETTER = 6.5; // the width of a label's digit
const ORDER = ["return", "evaluation", "figure", "update"];
const TONES = { record: "good", finished: "good", unparked: "good", unreadable: "warn", lost: "warn", parked: "bad", failed: "bad", error: "bad" };
const FEW_POINTS = 30;

let drawn = {};
let latest = {}; // history
let runId; // of the run that the top of the page shows
let randomReturns = {}; // by policy

export function followRun({ run_id, policies }) {
  const measured = Object.entries(policies).filter(([, { random }]) => random);
  const returns = Object.fromEntries(measured.map(([name, { random }]) => [name, random.mean_return]));
  if (run_id === runId && JSON.stringify(returns) === JSON.stringify(randomReturns)) return;
  [runId, randomReturns] = [run_id, returns];
  showHistory(latest);
}

/** Another run's history is never drawn under this one's name. */
export function showHistory(history) {
  latest = history;
  const { series = [], events = [] } = history.run_id === runId ? history : {};
  const now = { series: JSON.stringify([series, randomReturns]), events: JSON.stringify(events) };
  if (now.series !== drawn.series) {
    const sorted = series.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
    const groups = Map.groupBy(sorted, ({ kind, name }) => `${kind} ${name}`);
    const policies = [...new Set(series.map(({ policy }) => policy))];
    byId("charts").replaceChildren(...[...groups.values()].map((own) => chart(own, policies)));
  }
  if (now.events !== drawn.events) byId("events").replaceChildren(...events.map(entry));
  byId("no-charts").hidden = series.length > 0;
  byId("no-events").hidden = events.length > 0;
  drawn = now;
}

function entry({ time, kind, source, text, is_trouble }) {
  const date = new Date(1000 * time);
  const isToday = date.toDateString() === new Date().toDateString();
  const when = date.toLocaleString([], { hourCycle: "h23", timeStyle: "medium", ...(isToday || { dateStyle: "short" }) });
  const pill = element("span", { class: "pill", "data-tone": TONES[kind] ?? (is_trouble ? "warn" : "plain") }, kind.replace("_", " "));
  const stamp = element("time", { datetime: date.toISOString(), title: date.toUTCString() }, when);
  return element("li", {}, stamp, pill, element("span", {}, source === "broker" ? text : `${source}: ${text}`));
}

/** One quantity, with a line for each policy. The dashed one is a figure's highest so far, or random play's return. */
function chart(lines, policies) {
  const { kind, name } = lines[0];
  const hasBest = kind === "figure";
  const randomOf = (policy) => (["return", "evaluation"].includes(kind) && Object.hasOwn(randomReturns, policy) ? [randomReturns[policy]] : []);
  const values = lines.flatMap(({ policy, mean, best }) => [...mean, ...(hasBest ? best : randomOf(policy))]);
  const levels = ticks(Math.min(...values), Math.max(...values));
  const labels = labelsOf(levels);
  const left = 8 + LETTER * Math.max(4, ...labels.map(({ length }) => length));
  const last = Math.max(1, ...lines.map(({ steps }) => steps.at(-1)));
  const x = (steps) => left + ((RIGHT - left) * steps) / last;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - levels[0])) / (levels.at(-1) - levels[0]);
  const title = { return: "Training return", evaluation: "Evaluation" }[kind] ?? name;

  const caption = element("figcaption", {}, element("strong", {}, title));
  const plot = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}, by steps` });
  for (const [index, level] of levels.entries()) {
    plot.append(
      shape("line", { x1: left, x2: RIGHT, y1: y(level), y2: y(level) }),
      shape("text", { x: left - 5, y: y(level) + 3, "text-anchor": "end" }, labels[index]),
    );
  }
  const marks = ticks(0, last).filter((each) => Number.isInteger(each) && x(each) < RIGHT - 10);
  for (const [index, steps] of marks.entries()) {
    plot.append(shape("text", { x: x(steps), y: HEIGHT - 4, "text-anchor": "middle" }, labelsOf(marks)[index]));
  }
  for (const { policy, steps, mean, best } of lines) {
    const ink = `ink-${policies.indexOf(policy) % 4}`;
    const points = (own) => own.map((value, index) => `${x(steps[index])},${y(value)}`).join(" ");
    if (hasBest) plot.append(shape("polyline", { class: `best ${ink}`, points: points(best) }));
    for (const level of randomOf(policy)) {
      plot.append(shape("polyline", { class: `random ${ink}`, points: `${left},${y(level)} ${RIGHT},${y(level)}` }));
    }
    plot.append(shape("polyline", { class: ink, points: points(mean) }));
    if (mean.length <= FEW_POINTS) {
      plot.append(...mean.map((value, index) => shape("circle", { class: ink, cx: x(steps[index]), cy: y(value), r: 2.2 })));
    }
    const whose = policies.length > 1 ? `${policy}: ` : "";
    const highest = kind === "update" ? [] : [`highest ${number(best.at(-1))}`];
    const figures = [number(mean.at(-1)), ...highest, ...randomOf(policy).map((own) => `random ${number(own)}`)];
    caption.append(element("span", { class: ink }, whose + figures.join(", ")));
  }
  return element("figure", { class: "chart" }, caption, plot);
}

/** Round numbers, from at most `low` to at least `high`. */
function ticks(low, high) {
  const isFlat = high - low <= 1e-9 * Math.abs(high); // but for rounding
  const rough = (isFlat ? Math.abs(high) : high - low) / 4 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const count = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

/** Short if that says each of these evenly spaced numbers exactly, and else in full. */
function labelsOf(values) {
  const step = values[1] - values[0] || 1;
  const largest = Math.max(...values.map(Math.abs), step);
  const digits = Math.floor(Math.log10(largest) + 1e-9) - Math.floor(Math.log10(step) + 1e-6) + 1;
  const notation = largest < 1e-3 || largest >= 1e15 ? "scientific" : digits <= 3 ? "compact" : "standard";
  return values.map((value) => value.toLocaleString("en", { notation, maximumSignificantDigits: digits }));
}
