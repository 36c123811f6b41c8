// The top of the page: how the run stands.

import { byId, element, number, post, say } from "./dom.js";

const TONES = { running: "good", finished: "good", paused: "warn", waiting: "warn", failed: "bad" };
const BOTTLENECKS = { actor: "actors", critic: "critic", policy: "policy", both: "learner" };
const ROLES = ["critic", "policy", "actor"];
const OUT_OF_DATE = "out of date";
const ROLES_SHOWN = 16;
const MISSED_MS = 300_000;

const lastSeen = new Map(); // of each member, by name
let state;
let runId;
let title = "rollcast";

byId("pause").onclick = () =>
  post(state === "paused" ? "api/resume" : "api/pause").then(showSummary, (error) => warn(error.message));

export const isOver = (summary) =>
  summary?.is_current && summary.broker !== "none" && ["finished", "stopped", "failed"].includes(summary.state);

function warn(text, tone = "bad") {
  byId("banner").hidden = !text;
  say(byId("banner"), text ?? "", tone);
}

function showState(words, tone) {
  say(byId("state"), words, tone);
  document.title = byId("state").hidden ? title : `${words} · ${title}`;
}

/** What the page has may no longer hold, so it is greyed, and its rates are taken away. */
export function showOutOfDate(why) {
  document.body.classList.add("is-stale");
  byId("state").hidden = false;
  showState(OUT_OF_DATE, "bad");
  byId("pause").hidden = true;
  byId("roles").replaceChildren();
  for (const figure of byId("figures").querySelectorAll(".live")) figure.remove();
  warn(`This page is ${OUT_OF_DATE}. ${why}`);
}

export function showClosed({ state, reason }) {
  const ending = `The run has ${state}${reason ? `: ${reason.replace(/\.$/, "")}` : ""}.`;
  warn(`${ending} This dashboard has closed; “rollcast dashboard” with the run's directory opens another.`, state === "failed" ? "bad" : "plain");
}

export function showSummary(summary) {
  const hasRun = summary.broker !== "none";
  if (summary.run_id !== runId) lastSeen.clear();
  ({ state, title, run_id: runId } = summary);
  say(byId("title"), title);
  for (const id of ["state", "run", "learning"]) byId(id).hidden = !hasRun;
  if (summary.is_current) {
    document.body.classList.remove("is-stale");
    showState(state === "waiting" ? `waiting ${summary.reason}` : state, isCutOff(summary) ? "warn" : (TONES[state] ?? "plain"));
    warn(...troubleOf(summary));
  }
  byId("pause").hidden = summary.broker !== "here" || !["running", "waiting", "paused"].includes(state);
  say(byId("pause"), state === "paused" ? "Resume" : "Pause");
  byId("progress").value = summary.env_steps / (summary.steps || 1);
  byId("figures").replaceChildren(
    ...totalsOf(summary).map((each) => figure(...each, "")),
    ...ratesOf(summary).map((each) => figure(...each, "live")),
  );
  byId("roles").replaceChildren(...rolesOf(summary));
  showDiagnoses(summary);
  if (!summary.is_current) showOutOfDate(summary.trouble);
}

const isCutOff = ({ state, reason }) => state === "stopped" && reason;

const figure = (name, value, kind) => element("div", { class: kind }, element("dt", {}, name), element("dd", {}, value));

function showDiagnoses({ diagnoses, policies }) {
  const whose = (policy) => (Object.keys(policies).length > 1 ? `${policy}: ` : "");
  const items = diagnoses.map(({ policy, evidence, advice }) =>
    element("li", {}, element("p", {}, whose(policy) + evidence), element("p", { class: "facts" }, `Try: ${advice}`)),
  );
  byId("diagnoses").hidden = items.length === 0;
  // Only on a change, so that a command can be selected and copied.
  if (byId("causes").textContent !== items.map((item) => item.textContent).join("")) byId("causes").replaceChildren(...items);
}

function troubleOf(summary) {
  const { state, reason, broker } = summary;
  if (state === "failed") return [`The run has failed: ${reason}`];
  if (isCutOff(summary)) return [`The run has stopped: ${reason}. The same command continues it.`, "warn"];
  if (state === "finished" && reason) return [`The run has finished: ${reason}.`, "plain"];
  if (broker === "in process") return ["This run trains in process, so it has charts but no pictures or controls.", "plain"];
  return [null];
}

function totalsOf({ env_steps, steps, seconds, episodes }) {
  return [
    ["Steps", `${number(env_steps)} of ${number(steps)}`],
    ["Episodes", number(episodes)],
    ["Elapsed", duration(seconds)],
  ];
}

function ratesOf(summary) {
  if (summary.broker === "away" || isOver(summary)) return [];
  return [
    ["Left", summary.seconds_left === null ? "–" : duration(summary.seconds_left)],
    ["Steps a second", number(+summary.steps_per_second.toFixed(1))],
    ["Updates a second", number(+summary.updates_per_second.toFixed(1))],
    ["Bottleneck", BOTTLENECKS[summary.bottleneck] ?? summary.bottleneck ?? "–"],
  ];
}

function rolesOf({ members, state, broker, bottleneck, awaited }) {
  const role = (name, tone, note) =>
    element("li", { "data-tone": tone }, `${name} `, element("span", {}, note));
  const shown = members
    .slice(0, ROLES_SHOWN)
    .map(({ name, busy, role: own }) =>
      role(name, own === bottleneck ? "warn" : "good", busy === null ? "starting" : `${Math.round(100 * busy)}% busy`),
    );
  if (members.length > ROLES_SHOWN) shown.push(role(`${members.length - ROLES_SHOWN} more`, "good", ""));
  const missing = awaited.filter((each) => ROLES.includes(each));
  const gone = broker === "here" && ["running", "waiting", "paused"].includes(state) ? departed(members) : [];
  return [
    ...shown,
    ...gone.slice(0, ROLES_SHOWN).map((name) => role(name, "bad", "gone")),
    ...missing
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
