// Ties the page to its server. Each update is answered with the page's subscriptions, which asks for the next.

import { Closeup } from "./closeup.js";
import { Grid } from "./grid.js";
import { followRun, showHistory } from "./history.js";
import { Link } from "./link.js";
import { isOver, showClosed, showOutOfDate, showSummary } from "./summary.js";
import { ProfileEditor } from "./profile_editor.js";

const MAX_SUBSCRIPTIONS = 64;
const HISTORY_MS = 3000;
const PATIENCE_MS = 60_000; // a long run's first history is slow to read
const FORGOTTEN_MS = 30_000;

let latest; // summary
let isRefused = false;
let forgetting;

const send = (word) => link.send(word);
const onChange = () => send({ wishes: subscriptions() });
const profileEditor = new ProfileEditor({ onChange, onTrial: () => closeup.tryProfile(true) });
const closeup = new Closeup({ onChange, onCalibrate: (...device) => profileEditor.open(...device), send: (command) => send({ order: command }) });
const grid = new Grid({ onChange, onOpen: (tile) => closeup.open(tile) });

/** A page that is out of sight subscribes to nothing, but for a while keeps a device that it has taken. */
function subscriptions() {
  const { subscription } = closeup;
  if (document.hidden) return subscription?.is_taken ? [subscription] : [];
  return subscription ? [{ ...subscription, ...profileEditor.subscription }] : grid.subscriptions.slice(0, MAX_SUBSCRIPTIONS);
}

function onUpdate({ summary, listed, shown, taken_by_others, error, last_history }) {
  if (summary) {
    latest = summary;
    closeup.hasRun = profileEditor.hasRun = summary.broker !== "none";
    followRun(summary);
  }
  if (latest && (summary || document.body.classList.contains("is-stale"))) showSummary(latest);
  grid.update(listed, shown, latest);
  closeup.update(listed, shown, taken_by_others);
  profileEditor.update(listed, shown);
  if (error) closeup.complain(error);
  onChange();
  if (last_history && isOver(latest)) {
    showHistory(last_history);
    showClosed(latest);
    link.close();
  }
}

function onStale() {
  showOutOfDate(isRefused ? "The token has changed. Open the address that rollcast printed." : "The dashboard does not answer. Trying again…");
}

function onCut() {
  closeup.handBack();
  closeup.update([], [], []);
}

async function followHistory() {
  if (link.isOver) return;
  try {
    const answer = document.hidden ? null : await fetch("api/history", { signal: AbortSignal.timeout(PATIENCE_MS) });
    isRefused = answer?.status === 401;
    if (answer?.ok) showHistory(await answer.json());
  } catch (error) {
    if (!(error instanceof TypeError || error instanceof DOMException)) throw error; // else the link shows it
  } finally {
    setTimeout(followHistory, HISTORY_MS);
  }
}

// A double click on a switch would turn it on and off again.
addEventListener("click", (click) => click.detail > 1 && click.target.matches(".switch") && click.stopPropagation(), true);

document.onvisibilitychange = () => {
  clearTimeout(forgetting);
  if (document.hidden) forgetting = setTimeout(() => closeup.handBack(), FORGOTTEN_MS);
  onChange();
};
const link = new Link({ onUpdate, onStale, onCut });
followHistory();
