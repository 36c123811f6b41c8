// The top of the page: how the run stands.

import { byId, element, number, post, say } from "./dom.js";
import { noteRandomReturns } from "./history.js";

const TONES = { running: "good", finished: "good", paused: "warn", waiting: "warn", failed: "bad" };
const BOTTLENECKS = { actor: "actors", critic: "critic", policy: "policy", both: "learner" };
const ROLES_SHOWN = 16;
const MISSED_MS = 300_000;

const lastSeen = new Map(); // of each member, by name
let state;

byId("pause").onclick = () =>
  post(state === "paused" ? "api/resume" : "api/pause").then(showSummary, (error) => warn(error.message));

export function warn(text, tone = "bad") {
  byId("banner").hidden = !text;
  say(byId("banner"), text ?? "", tone);
}

export function showSummary(summary) {
  const hasRun = summary.broker !== "none";
  state = summary.state;
  say(byId("title"), summary.title);
  document.title = hasRun ? `${state} · ${summary.title}` : summary.title;
  for (const id of ["state", "run", "learning"]) byId(id).hidden = !hasRun;
  const isLost = summary.broker === "away" && ["running", "paused"].includes(state);
  say(byId("state"), isLost ? "unknown" : state, isLost ? "bad" : (TONES[state] ?? "plain"));
  byId("pause").hidden = summary.broker !== "here" || !["running", "waiting", "paused"].includes(state);
  say(byId("pause"), state === "paused" ? "Resume" : "Pause");
  byId("progress").value = summary.env_steps / (summary.steps || 1);
  byId("figures").replaceChildren(
    ...figuresOf(summary).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
  byId("roles").replaceChildren(...rolesOf(summary));
  warn(...troubleOf(summary));
  noteRandomReturns(summary);
  showDiagnoses(summary);
}

function showDiagnoses({ diagnoses, policies }) {
  const whose = (policy) => (Object.keys(policies).length > 1 ? `${policy}: ` : "");
  const items = diagnoses.map(({ policy, evidence, advice }) =>
    element("li", {}, element("p", {}, whose(policy) + evidence), element("p", { class: "facts" }, `Try: ${advice}`)),
  );
  byId("diagnoses").hidden = items.length === 0;
  // Only on a change, so that a command can be selected and copied.
  if (byId("causes").textContent !== items.map((item) => item.textContent).join("")) byId("causes").replaceChildren(...items);
}

function troubleOf({ state, reason, broker, trouble }) {
  if (state === "failed") return [`The run has failed: ${reason}`];
  if (broker === "in process") return ["This run trains in process, so it has charts but no pictures or controls.", "warn"];
  if (broker === "away" && state !== "finished") return [`The broker is away. ${trouble}`, "warn"];
  return [state === "waiting" && broker === "here" ? `Waiting ${reason}.` : null, "warn"];
}

function figuresOf(summary) {
  const figures = [
    ["Steps", `${number(summary.env_steps)} of ${number(summary.steps)}`],
    ["Elapsed", duration(summary.seconds)],
  ];
  if (!["here", "in process"].includes(summary.broker)) return [...figures, ["Episodes", number(summary.episodes)]];
  return [
    ...figures,
    ["Left", summary.seconds_left === null ? "–" : duration(summary.seconds_left)],
    ["Steps a second", number(+summary.steps_per_second.toFixed(1))],
    ["Updates a second", number(+summary.updates_per_second.toFixed(1))],
    ["Bottleneck", BOTTLENECKS[summary.bottleneck] ?? summary.bottleneck ?? "–"],
  ];
}

function rolesOf({ members, state, broker, bottleneck, reason }) {
  const role = (name, tone, note) =>
    element("li", { "data-tone": tone }, `${name} `, element("span", {}, note));
  const shown = members
    .slice(0, ROLES_SHOWN)
    .map(({ name, busy, role: own }) =>
      role(name, own === bottleneck ? "warn" : "good", busy === null ? "starting" : `${Math.round(100 * busy)}% busy`),
    );
  if (members.length > ROLES_SHOWN) shown.push(role(`${members.length - ROLES_SHOWN} more`, "good", ""));
  const missing = state === "waiting" && broker === "here" ? reason.match(/critic|policy|actor/g) : null;
  const gone = broker === "here" && state !== "finished" ? departed(members) : [];
  return [
    ...shown,
    ...gone.slice(0, ROLES_SHOWN).map((name) => role(name, "bad", "gone")),
    ...(missing ?? [])
      .filter((own) => !gone.some((name) => name.startsWith(own)))
      .map((name) => role(name, "bad", "missing")),
  ];
}

/** Those that were here a short while ago. */
function departed(members) {
  const now = Date.now();
  for (const { name } of members) lastSeen.set(name, now);
  for (const [name, when] of lastSeen) if (now - when > MISSED_MS) lastSeen.delete(name);
  return [...lastSeen.keys()].filter((name) => lastSeen.get(name) < now);
}

function duration(seconds) {
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days} d ${hours} h`;
  return hours ? `${hours} h ${minutes} min` : `${minutes} min ${Math.floor(seconds % 60)} s`;
}
