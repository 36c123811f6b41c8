// A person's fingers on a device: the mouse, touches, keys, and buttons on the page.

import { byId, element } from "./dom.js";

const MAX_FINGERS = 10;
const POINTER_STEP = 0.0125;
const POINTER_KEYS = { KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0] };

export class RemoteTouch {
  #fingers = {};
  #buttons = [];
  #spot = [0.5, 0.5];
  #pointer = element("div", { class: "pointer", hidden: "" });
  #isOn = false;

  /** `send` takes a command, less its id. */
  constructor(dialog, picture, send) {
    Object.assign(this, { picture, send });
    const { frame } = picture;
    frame.append(this.#pointer);
    frame.onpointerdown = (event) => {
      if (!this.#isOn || event.button) return;
      frame.setPointerCapture(event.pointerId);
      this.#put(`p${event.pointerId}`, picture.spotOf(event));
    };
    frame.onpointermove = (event) => {
      if (`p${event.pointerId}` in this.#fingers) this.#put(`p${event.pointerId}`, picture.spotOf(event));
    };
    frame.onlostpointercapture = (event) => this.#lift(`p${event.pointerId}`);
    frame.oncontextmenu = () => !this.#isOn;
    dialog.addEventListener("keydown", (event) => this.#press(event));
    addEventListener("keyup", ({ code }) => this.#lift(code)); // another dialog may have the focus by then
    addEventListener("blur", () => this.#liftAll()); // the page would never hear those keys go up
  }

  set isOn(isOn) {
    this.#liftAll();
    this.#isOn = isOn;
    this.#pointer.hidden = true;
    byId("pad").hidden = byId("keys-help").hidden = !isOn;
  }

  /** The game's buttons, by name. They are numbered from left to right. */
  offer(buttons) {
    const sorted = Object.entries(buttons).sort(([, a], [, b]) => a[0] - b[0]);
    if (byId("pad").children.length && JSON.stringify(sorted) === JSON.stringify(this.#buttons)) return;
    this.#buttons = sorted;
    const back = element("button", {}, "Back");
    back.onclick = () => this.send({ verb: "back" });
    byId("pad").replaceChildren(...sorted.map((each, index) => this.#padButton(...each, index)), back);
  }

  #padButton(name, spot, index) {
    const button = element("button", {}, `${index + 1} ${name}`);
    button.onpointerdown = ({ pointerId }) => {
      button.setPointerCapture(pointerId);
      this.#put(`p${pointerId}`, spot);
    };
    button.onlostpointercapture = ({ pointerId }) => this.#lift(`p${pointerId}`);
    button.onkeydown = ({ code, repeat }) => {
      if (["Space", "Enter"].includes(code) && !repeat) this.#put(code, spot);
    };
    button.oncontextmenu = () => false;
    return button;
  }

  #press(event) {
    const { code, target } = event;
    if (!this.#isOn || event.ctrlKey || event.metaKey || event.altKey) return;
    const index = { ArrowLeft: 0, ArrowRight: -1 }[code] ?? code.match(/^Digit([1-9])$/)?.[1] - 1;
    const button = Number.isNaN(index) ? null : this.#buttons.at(index);
    if (code in POINTER_KEYS) {
      const moved = (share, axis) => share + POINTER_STEP * POINTER_KEYS[code][axis];
      this.#spot = this.#spot.map((share, axis) => Math.min(1, Math.max(0, moved(share, axis))));
      this.#showPointer();
      if ("Enter" in this.#fingers) this.#put("Enter", this.#spot);
    } else if (code === "Enter" && target.tagName !== "BUTTON") {
      this.#showPointer();
      if (!event.repeat) this.#put(code, this.#spot);
    } else if (code === "Backspace") {
      if (!event.repeat) this.send({ verb: "back" });
    } else if (button) {
      if (!event.repeat) this.#put(code, button[1]);
    } else {
      return;
    }
    event.preventDefault();
  }

  #showPointer() {
    const [left, top] = this.#spot.map((share) => `${100 * share}%`);
    Object.assign(this.#pointer.style, { left, top });
    this.#pointer.hidden = false;
  }

  #put(finger, spot) {
    if (!(finger in this.#fingers) && Object.keys(this.#fingers).length >= MAX_FINGERS) return;
    this.#fingers[finger] = spot;
    this.#tell();
  }

  #lift(finger) {
    if (finger in this.#fingers && delete this.#fingers[finger]) this.#tell();
  }

  #liftAll() {
    Object.keys(this.#fingers).forEach((finger) => this.#lift(finger));
  }

  #tell() {
    this.send({ verb: "touch", fingers: this.#fingers, is_wide: this.picture.isWide });
  }
}
