// Calibrating a profile on a screenshot. The server keeps the draft.

import { byId, element, post, say } from "./dom.js";
import { drawn, Picture, place } from "./picture.js";

const dialog = byId("profile-editor");
const problem = dialog.querySelector(".problem");
const placing = byId("place");
const LEAST_DRAG = 4; // pixels of the profile
const NAMES = { readout: "readout", button: "button", screen_region: "screen" };

const options = (names = []) => names.map((value) => element("option", { value }));

export class ProfileEditor {
  #picture = new Picture(byId("profile-editor-stage"));
  #device = null;
  #awaitsScreenshot = false;
  #state = {};

  constructor({ onChange }) {
    this.onChange = onChange;
    dialog.querySelector(".close").onclick = () => dialog.close();
    dialog.onclose = () => this.#askForScreenshot(false);
    byId("screenshot").onclick = () => this.#askForScreenshot(true);
    byId("open-file").onclick = () => byId("file").click();
    byId("file").onchange = async ({ target }) => {
      if (target.files.length) await this.#lookAt(target.files[0]);
      target.value = "";
    };
    byId("save").onclick = async () => {
      if (await this.#ask("save")) say(byId("saved"), "Saved. A run takes it up when its broker next starts.");
    };
    byId("discard").onclick = () => this.#ask("discard");
    this.#onSubmit(byId("new-profile"), (fields) => ({ ...fields, verb: "new" }));
    this.#onSubmit(byId("name-screen"), (fields) => ({ ...fields, verb: "screen" }));
    this.#onSubmit(placing, ({ region }) => this.#placement(region.match(/\d+/g)?.map(Number) ?? []));
    byId("remove").onclick = () =>
      placing.elements.name.reportValidity() && this.#ask("edit", { ...this.#placement(), removes: true });
    placing.elements.verb.onchange = () => this.#offerNames();
    this.#picture.frame.onpointerdown = (event) => this.#drag(event);
  }

  get subscription() {
    return this.#awaitsScreenshot ? { id: this.#device, detail: "exact" } : null;
  }

  open(device) {
    this.#device = device;
    this.#picture.show({ no_picture: "Taking a screenshot…" });
    dialog.showModal();
    this.#askForScreenshot(true);
  }

  update(shown) {
    const tile = shown.find(({ id, picture }) => id === this.#device && picture?.startsWith("data:image/png"));
    if (!(tile && this.#awaitsScreenshot)) return;
    this.#askForScreenshot(false);
    const bytes = Uint8Array.from(atob(tile.picture.split(",")[1]), (each) => each.charCodeAt(0));
    this.#lookAt(new Blob([bytes], { type: "image/png" }));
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

  #onSubmit(form, editOf) {
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#ask("edit", editOf(Object.fromEntries(new FormData(form))));
    };
  }

  #show(state) {
    this.#state = state;
    this.#picture.mark(state.marks);
    say(byId("profile-editor-folder"), state.folder ?? "");
    byId("new-profile").hidden = Boolean(state.folder);
    byId("editing").hidden = !state.folder;
    byId("save").disabled = byId("discard").disabled = state.is_saved;
    say(byId("saved"), state.is_saved ? "" : "Not saved yet.");
    say(byId("screen-seen"), state.screen ?? "unknown");
    byId("screen-names").replaceChildren(...options(state.names.screen));
    this.#offerNames();
    const focused = document.activeElement.form?.dataset.name;
    byId("readings").replaceChildren(...Object.entries(state.readings).map((each) => this.#reading(...each)));
    [...byId("readings").children].find(({ dataset }) => dataset.name === focused)?.elements.text.focus();
    byId("no-readings").hidden = byId("readings").children.length > 0;
    say(byId("lacks-heading"), state.lacks.length ? "It still lacks" : "It is calibrated");
    byId("lacks").replaceChildren(...state.lacks.map((each) => element("li", {}, each)));
  }

  #reading(name, text) {
    const field = element("input", { name: "text", required: "", placeholder: "the number shown", autocomplete: "off" });
    const label = element("label", {}, `${name}: ${text}`, field);
    const form = element("form", { class: "row", "data-name": name }, label, element("button", {}, "Teach"));
    const isTaught = this.#state.names.number.includes(name);
    field.hidden = form.lastChild.hidden = !isTaught;
    this.#onSubmit(form, (fields) => ({ ...fields, name, verb: "digits" }));
    return form;
  }

  #offerNames() {
    const { verb, name } = placing.elements;
    name.disabled = verb.value === "observation";
    byId("place-names").replaceChildren(...options(this.#state.names[NAMES[verb.value]]));
  }

  #placement(region) {
    const { verb, name } = placing.elements;
    return { verb: verb.value, name: name.disabled ? verb.value : name.value, region };
  }

  /** On a mark it moves that, and anywhere else it draws a new one. */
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
      const edit = this.#editOf(held?.mark, boxAt(event));
      const isTiny = edit.verb !== "button" && Math.min(...edit.region.slice(2)) < LEAST_DRAG;
      const isUnmoved = held && `${boxAt(event)}` === `${held.mark.box}`;
      if (event.type === "pointercancel" || isTiny || isUnmoved) this.#picture.mark(this.#state.marks);
      else this.#ask("edit", edit);
    };
  }

  #editOf(mark, box) {
    const { size } = this.#state;
    const [x, y, width, height] = box.map((share, index) => Math.round(share * size[index % 2]));
    const region = [x, y, Math.min(width, size[0] - x) || 1, Math.min(height, size[1] - y) || 1];
    if (!mark) return this.#placement(region);
    return { verb: mark.kind === "button" ? "button" : "readout", name: mark.label.split(" ")[0], region };
  }
}

function spanned([x0, y0], [x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}

function moved([x0, y0], [x1, y1], [x, y, width, height]) {
  const within = (place, size) => Math.min(1 - size, Math.max(0, place));
  return [within(x + (x1 - x0), width), within(y + (y1 - y0), height), width, height];
}
