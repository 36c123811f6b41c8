// Calibrating a profile on a screenshot. The server keeps the draft.

import { byId, element, post, say } from "./dom.js";
import { drawn, Picture, place } from "./picture.js";
import { ProfileForms } from "./profile_forms.js";

const dialog = byId("profile-editor");
const problem = dialog.querySelector(".problem");
const placing = byId("place");
const LEAST_DRAG = 4; // pixels of the profile
const GESTURES = ["swipe", "drag", "long_press"];

export class ProfileEditor {
  #picture = new Picture(byId("profile-editor-stage"));
  #forms = new ProfileForms((edit) => this.#ask("edit", edit));
  #device = null;
  #awaitsScreenshot = false;
  #state = { is_saved: true };
  hasRun = true;

  constructor({ onChange, onTrial }) {
    this.onChange = onChange;
    dialog.querySelector(".close").onclick = () => dialog.close();
    dialog.onclose = () => this.#askForScreenshot(false);
    byId("screenshot").onclick = () => this.#askForScreenshot(true);
    byId("open-file").onclick = () => byId("file").click();
    byId("file").onchange = async ({ target }) => {
      this.#askForScreenshot(false);
      if (target.files.length) await this.#lookAt(target.files[0]);
      target.value = "";
    };
    byId("save").onclick = async () => {
      if (await this.#ask("save")) say(byId("saved"), "Saved. A run takes it up when its broker next starts.");
    };
    byId("save-and-try").onclick = async () => {
      if (!(await this.#ask("save"))) return;
      dialog.close();
      onTrial();
    };
    byId("undo").onclick = () => this.#ask("undo");
    byId("discard").onclick = () => this.#ask("discard");
    addEventListener("beforeunload", (event) => this.#state.is_saved || event.preventDefault());
    this.#forms.onSubmit(placing, ({ region }) => this.#typedPlacement(region.match(/\d+/g)?.map(Number)));
    (placing.elements.verb.onchange = () => this.#fitToKind())();
    this.#picture.frame.onpointerdown = (event) => this.#drag(event);
  }

  get subscription() {
    return this.#awaitsScreenshot ? { id: this.#device, detail: "exact" } : null;
  }

  open(device, app) {
    this.#device = device;
    if (!this.hasRun && !this.#state.folder) this.#suggestPackage(app);
    byId("save-and-try").hidden = this.hasRun;
    this.#picture.show({ no_picture: "Taking a screenshot…" });
    dialog.showModal();
    this.#askForScreenshot(true);
  }

  update(listed, shown) {
    if (!this.#awaitsScreenshot) return;
    const tile = shown.find(({ id }) => id === this.#device);
    const excuse = listed.some(({ id }) => id === this.#device) ? tile?.no_picture : "It is out of reach just now.";
    if (excuse) this.#picture.show({ no_picture: `${excuse} The screenshot is taken once it is back. Or open a file.` });
    if (!tile?.picture?.startsWith("data:image/png")) return;
    this.#askForScreenshot(false);
    const bytes = Uint8Array.from(atob(tile.picture.split(",")[1]), (each) => each.charCodeAt(0));
    this.#lookAt(new Blob([bytes], { type: "image/png" }));
  }

  /** The game may have been started by its icon, and not from the list. */
  async #suggestPackage(listed) {
    const field = byId("new-profile").elements.package;
    field.value = listed;
    const { in_front } = await post("devices/apps", { id: this.#device }).catch(() => ({}));
    if (in_front && field.value === listed && document.activeElement !== field) field.value = in_front;
  }

  #askForScreenshot(isWanted) {
    this.#awaitsScreenshot = isWanted;
    this.onChange();
  }

  async #lookAt(blob) {
    if (!(await this.#ask("picture", blob))) return;
    URL.revokeObjectURL(this.#picture.image.src);
    this.#picture.show({ picture: URL.createObjectURL(blob), marks: this.#state.marks });
  }

  /** Whether it went well. */
  async #ask(path, body) {
    say(problem, "");
    dialog.ariaBusy = "true";
    try {
      this.#show(await post(`calibration/${path}`, body));
      return true;
    } catch ({ message }) {
      say(problem, message);
      this.#picture.mark(this.#state.marks ?? []);
      return false;
    } finally {
      dialog.ariaBusy = "false";
    }
  }

  #show(state) {
    this.#state = state;
    this.#picture.mark(state.marks);
    this.#forms.show(state);
    const isCalibrated = Boolean(state.folder) && !state.lacks.length;
    say(byId("profile-editor-folder"), state.folder ?? "");
    byId("save").disabled = byId("discard").disabled = state.is_saved;
    byId("save-and-try").disabled = !isCalibrated;
    byId("undo").disabled = !state.can_undo;
    say(byId("saved"), state.is_saved ? "" : "Not saved yet.");
    say(byId("calibrate"), state.is_saved ? "Calibrate" : "Calibrate (not saved)");
    say(byId("lacks-heading"), isCalibrated ? "It is calibrated" : "It still lacks");
    byId("lacks").replaceChildren(...state.lacks.map((each) => element("li", {}, each)));
    byId("train-with").hidden = this.hasRun || !isCalibrated;
    if (isCalibrated && !this.hasRun) this.#showCommand();
  }

  #showCommand() {
    post("devices/command", { profile: this.#state.folder }).then(
      (command) => say(byId("train-with").lastChild, command),
      ({ message }) => say(problem, message),
    );
  }

  #fitToKind() {
    const { verb, name } = placing.elements;
    name.disabled = verb.value === "observation";
    name.setAttribute("list", verb.value === "landmark" ? "screen-names" : "");
    say(byId("typed-place"), GESTURES.includes(verb.value) ? "Or type from x, y to x, y" : "Or type x, y, w, h");
  }

  #typedPlacement(numbers) {
    if (!numbers) return say(problem, "Drag on the picture to place it, or type its four numbers.");
    return this.#placement(numbers, numbers.slice(0, 2), numbers.slice(2));
  }

  #placement(region, start, end) {
    const { verb, name } = placing.elements;
    const where = GESTURES.includes(verb.value) ? { start, end } : { region };
    return { verb: verb.value, name: name.disabled ? verb.value : name.value, ...where };
  }

  /** On a button or on a reading's label it moves that, and anywhere else it places a new one. */
  #drag(down) {
    const { frame, marks } = this.#picture;
    const held = down.target.closest(".mark");
    if (down.button || !this.#state.size || !(held || placing.elements.name.reportValidity())) return;
    const start = this.#picture.spotOf(down);
    const node = held ?? marks.appendChild(drawn({ kind: "observation", box: [...start, 0, 0] }));
    const boxAt = (event) => (held ? moved : spanned)(start, this.#picture.spotOf(event), node.mark.box);
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (event) => place(node, boxAt(event));
    frame.onpointerup = frame.onpointercancel = (event) => {
      frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
      const region = this.#regionOf(boxAt(event));
      const ends = [start, this.#picture.spotOf(event)].map((spot) => this.#regionOf([...spot, 0, 0]).slice(0, 2));
      const edit = held ? movedTo(held.mark, region) : this.#placement(region, ...ends);
      const size = GESTURES.includes(edit.verb) ? Math.max(...region.slice(2)) : Math.min(...region.slice(2));
      const isTiny = !["button", "long_press"].includes(edit.verb) && size < LEAST_DRAG;
      const isUnmoved = held && `${boxAt(event)}` === `${held.mark.box}`;
      if (event.type === "pointercancel" || isTiny || isUnmoved) this.#picture.mark(this.#state.marks);
      else this.#ask("edit", edit);
    };
  }

  #regionOf(box) {
    const { size } = this.#state;
    const [x, y, width, height] = box.map((share, index) => Math.round(share * size[index % 2]));
    const [left, top] = [Math.min(x, size[0] - 1), Math.min(y, size[1] - 1)];
    return [left, top, Math.min(width, size[0] - left) || 1, Math.min(height, size[1] - top) || 1];
  }
}

function movedTo({ kind, label }, region) {
  return { verb: kind === "button" ? "button" : "number", name: label.split(" ")[0], region };
}

function spanned([x0, y0], [x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}

function moved([x0, y0], [x1, y1], [x, y, width, height]) {
  const within = (place, size) => Math.min(1 - size, Math.max(0, place));
  return [within(x + (x1 - x0), width), within(y + (y1 - y0), height), width, height];
}
