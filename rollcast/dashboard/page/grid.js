// A tile for each environment. Only those on the screen are subscribed to.

import { byId, element, number, say } from "./dom.js";
import { Picture } from "./picture.js";
import { isOver } from "./summary.js";

export function statusOf({ status, trouble }) {
  if (trouble) return ["needs you", "bad"];
  const isWell = /^(playing|stage |connected)/.test(status);
  return [status, isWell ? "good" : status === "taken over" ? "warn" : "plain"];
}

export function factsOf({ trouble, score, steps, action, member }) {
  if (trouble) return trouble;
  return score == null ? (member ?? "") : `return ${number(score)} · step ${number(steps)} · does ${action}`;
}

export class Grid {
  #tiles = new Map();
  #inView = new Set();
  #observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      this.#inView[isIntersecting ? "add" : "delete"](target.dataset.id);
    }
    this.onChange();
  });

  constructor({ onChange, onOpen }) {
    Object.assign(this, { onChange, onOpen });
    byId("show-marks").onchange = ({ target }) =>
      document.body.classList.toggle("without-marks", !target.checked);
  }

  get subscriptions() {
    return [...this.#tiles.keys()].filter((id) => this.#inView.has(id)).map((id) => ({ id }));
  }

  update(listed, shown, summary) {
    const ids = new Set(listed.map(({ id }) => id));
    for (const [id, { node }] of this.#tiles) {
      if (ids.has(id)) continue;
      this.#observer.unobserve(node);
      this.#tiles.delete(id);
      this.#inView.delete(id);
      node.remove();
    }
    for (const each of shown) {
      const tile = this.#tiles.get(each.id);
      tile?.picture.show((tile.known = each));
    }
    listed.forEach((entry, index) => {
      const tile = this.#tiles.get(entry.id) ?? this.#add(entry);
      const there = byId("grid").children[index];
      if (there !== tile.node) byId("grid").insertBefore(tile.node, there ?? null);
      const now = { status: "", ...tile.known, trouble: null, ...entry };
      if (summary?.state === "paused" && !entry.is_device) now.status = "paused";
      const [status, tone] = statusOf(now);
      say(tile.status, status, (tile.node.dataset.tone = tone));
      tile.status.hidden = !status;
      say(tile.facts, (tile.facts.title = factsOf(now)));
    });
    byId("marks-choice").hidden = !listed.some(({ is_device }) => is_device);
    byId("no-environments").hidden = listed.length > 0;
    say(byId("no-environments"), summary?.awaited.includes("tab") ? "No tab is connected. Open the game's page." : "No environment is in play.");
    byId("environments").hidden = !listed.length && Boolean(isOver(summary));
  }

  #add(entry) {
    const { id } = entry;
    const stage = element("span", { class: "stage" });
    const status = element("span", { class: "pill" });
    const facts = element("span", { class: "facts" });
    const line = element("span", { class: "line" }, element("span", { class: "name" }, id), status);
    const node = element("button", { class: "tile", "data-id": id }, stage, line, facts);
    const tile = { node, status, facts, picture: new Picture(stage), known: {} };
    node.onclick = () => this.onOpen({ ...tile.known, ...entry });
    this.#tiles.set(id, tile);
    this.#observer.observe(node);
    return tile;
  }
}
