// One environment, enlarged, with the means to step in.

import { byId, element, post, say } from "./dom.js";
import { factsOf } from "./grid.js";
import { RemoteTouch } from "./remote_touch.js";
import { Picture } from "./picture.js";

const dialog = byId("closeup");
const problem = dialog.querySelector(".problem");

export class Closeup {
  #subscription = null;
  #tile = null;
  #trouble = null;
  #hasApps = false;
  hasRun = true;
  #picture = new Picture(byId("closeup-stage"));
  #touch = new RemoteTouch(dialog, this.#picture, (command) => this.send({ ...command, id: this.#subscription.id }));

  constructor({ onChange, onCalibrate, send }) {
    Object.assign(this, { onChange, send });
    dialog.querySelector(".close").onclick = () => dialog.close();
    dialog.onclose = () => {
      this.handBack();
      this.#subscription = null;
      onChange();
    };
    byId("take").onclick = () => this.#want({ is_taken: !this.#subscription.is_taken, is_recording: false });
    byId("record").onclick = () => this.#want({ is_taken: true, is_recording: !this.#subscription.is_recording });
    byId("calibrate").onclick = () => onCalibrate(this.#subscription.id, byId("apps").value);
    byId("trial").onclick = () => this.tryProfile(this.#tile.status !== "on trial");
    this.#onStep("restart-game", (id) => send({ id, verb: "restart_game" }));
    this.#onStep("restart-env", (id) => post(`api/restart-env/${encodeURIComponent(id)}`));
    this.#onStep("start-app", (id) => post("devices/start", { id, package: byId("apps").value }));
  }

  get subscription() {
    return this.#subscription;
  }

  open(tile) {
    this.#subscription = { id: tile.id, detail: "large" };
    say(byId("closeup-name"), tile.id);
    for (const id of ["take", "record", "calibrate", "restart-game"]) byId(id).hidden = !tile.is_device;
    byId("trial").hidden = this.hasRun || !tile.is_device;
    byId("launcher").hidden = !(this.#hasApps = false);
    dialog.showModal();
    this.#show(tile);
    this.#want({});
  }

  update(listed, shown, takenByOthers) {
    if (!this.#subscription) return;
    byId("shared").hidden = !takenByOthers.includes(this.#subscription.id);
    const tile = shown.find(({ id }) => id === this.#subscription.id);
    const entry = listed.find(({ id }) => id === this.#subscription.id);
    if (!entry) this.#show({ id: this.#subscription.id, no_picture: "It is out of reach just now." });
    else if (tile) this.#show(tile);
    else if (entry.trouble && !entry.is_device) say(byId("closeup-facts"), entry.trouble); // a hung one sends no tile
  }

  handBack() {
    if (this.#subscription?.is_taken) this.#want({ is_taken: false, is_recording: false });
  }

  complain(text) {
    say(problem, text);
  }

  tryProfile(isOn) {
    this.handBack();
    post("devices/trial", { id: this.#subscription.id, is_on: isOn }).catch(({ message }) => this.complain(message));
  }

  /** The picture takes the focus, or Enter, which is meant for the game, would do it again. */
  #onStep(button, act) {
    byId(button).onclick = async () => {
      byId("closeup-stage").focus();
      this.complain("");
      try {
        await act(this.#subscription.id);
      } catch ({ message }) {
        this.complain(message);
      }
    };
  }

  async #offerApps({ id }) {
    this.#hasApps = true;
    const apps = await post("devices/apps", { id }).catch(({ message }) => this.complain(message));
    const { installed = [], in_front } = apps ?? {};
    const chosen = in_front ?? byId("apps").value;
    byId("apps").replaceChildren(...installed.map((each) => element("option", {}, each)));
    if (installed.includes(chosen)) byId("apps").value = chosen;
    byId("launcher").hidden = !installed.length;
  }

  #show(tile) {
    this.#tile = tile;
    this.#picture.show(tile);
    if (tile.trouble && this.#subscription.is_taken) this.complain((this.#trouble = tile.trouble));
    else if (problem.textContent === this.#trouble) this.complain("");
    if (tile.is_device && tile.picture && !this.hasRun && !this.#hasApps) this.#offerApps(tile);
    say(byId("note"), tile.note ?? "");
    say(byId("trial"), tile.status === "on trial" ? "Stop the trial" : "Trial episode");
    if (tile.picture) this.#touch.offer(tile.buttons ?? {});
    const recorded = tile.recorded ? `${tile.recorded} recorded` : "";
    say(byId("closeup-facts"), [tile.status, factsOf(tile), recorded].filter(Boolean).join(" · "));
    this.#offerRecording();
  }

  #want(changes) {
    const { is_taken, is_recording } = Object.assign(this.#subscription, changes);
    this.#touch.isOn = Boolean(is_taken);
    dialog.classList.toggle("is-taken", Boolean(is_taken));
    say(byId("take"), is_taken ? "Hand back" : "Take over");
    say(byId("record"), is_recording ? "Stop recording" : "Record");
    byId("record").classList.toggle("is-on", Boolean(is_recording));
    this.#offerRecording();
    this.complain("");
    if (is_taken) byId("closeup-stage").focus();
    this.onChange();
  }

  #offerRecording() {
    byId("record").disabled = !(this.#tile.can_record || this.#subscription.is_recording);
    byId("record").title = byId("record").disabled ? "It needs a profile that is calibrated." : "";
    byId("trial").disabled = !this.#tile.can_record;
  }
}
