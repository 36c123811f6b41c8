// Ties the page to its server. Each update is answered with the page's subscriptions, which asks for the next.

import { Closeup } from "./closeup.js";
import { Grid } from "./grid.js";
import { showHistory } from "./history.js";
import { showSummary, warn } from "./summary.js";
import { ProfileEditor } from "./profile_editor.js";

const MAX_SUBSCRIPTIONS = 64;
const HISTORY_MS = 3000;
const RETRY_MS = 1000;
const FORGOTTEN_MS = 30_000;

let socket;
let state;
let forgetting;

const send = (word) => socket?.readyState === WebSocket.OPEN && socket.send(JSON.stringify(word));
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

function connect() {
  socket = new WebSocket(new URL("ws", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    const { summary, listed, shown, taken_by_others, error } = JSON.parse(data);
    if (summary) {
      state = summary.broker === "none" ? null : summary.state;
      closeup.hasRun = profileEditor.hasRun = summary.broker !== "none";
      showSummary(summary);
    }
    grid.update(listed, shown, state);
    closeup.update(listed, shown, taken_by_others);
    profileEditor.update(listed, shown);
    if (error) closeup.complain(error);
    onChange();
  };
  socket.onclose = () => {
    warn("The dashboard is away, so this page is out of date. Trying again…");
    closeup.handBack();
    closeup.update([], [], []);
    setTimeout(connect, RETRY_MS);
  };
}

async function followHistory() {
  const answer = document.hidden ? null : await fetch("api/history").catch(() => null);
  setTimeout(followHistory, HISTORY_MS);
  if (answer?.status === 401) warn("The token has changed. Open the address that the dashboard printed.");
  if (answer?.ok) showHistory(await answer.json());
}

document.onvisibilitychange = () => {
  clearTimeout(forgetting);
  if (document.hidden) forgetting = setTimeout(() => closeup.handBack(), FORGOTTEN_MS);
  onChange();
};
connect();
followHistory();
