// A picture with its marks, letterboxed on a stage.

import { element } from "./dom.js";

const clamped = (share) => Math.min(1, Math.max(0, share));

export class Picture {
  constructor(stage) {
    this.image = element("img", { alt: "", draggable: "false" });
    this.marks = element("div");
    this.frame = element("div", { class: "frame", hidden: "" }, this.image, this.marks);
    this.excuse = element("p");
    this.image.onload = () => {
      this.frame.style.setProperty("--ratio", this.image.naturalWidth / this.image.naturalHeight);
      this.frame.hidden = false;
      this.excuse.hidden = true;
    };
    stage.append(this.frame, this.excuse);
  }

  get isWide() {
    return this.image.naturalWidth >= this.image.naturalHeight;
  }

  show({ picture, no_picture, marks }) {
    if (picture) {
      this.image.src = picture;
    } else {
      this.image.removeAttribute("src");
      this.frame.hidden = true;
      this.excuse.hidden = false;
      this.excuse.textContent = no_picture ?? "";
    }
    this.mark(marks ?? []);
  }

  mark(marks) {
    const readings = marks.filter(({ kind }) => kind === "reading");
    const legend = readings.map(({ label, is_sure }) =>
      element("span", { class: is_sure ? "" : "unsure" }, label.replace(/ \(.*/, "")),
    );
    this.marks.replaceChildren(...marks.map(drawn), element("div", { class: "legend" }, ...legend));
  }

  /** Where a pointer is, as shares of the picture's own width and height. */
  spotOf({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return [clamped((clientX - left) / width), clamped((clientY - top) / height)];
  }
}

export function place(node, box) {
  const [left, top, width, height] = box.map((share) => `${100 * share}%`);
  Object.assign(node.style, { left, top, width, height });
}

export function drawn(mark) {
  const [x, y, width] = mark.box;
  const node = element("div", { class: `mark ${mark.kind}` });
  if (mark.label) node.append(element("span", {}, mark.label));
  node.classList.toggle("unsure", mark.is_sure === false);
  node.classList.toggle("at-top", y < 0.04 || mark.kind === "observation");
  node.classList.toggle("at-right", x > 0.8 || mark.kind === "observation");
  node.classList.toggle("whole", width === 1 && mark.kind === "screen");
  place(node, mark.box);
  node.mark = mark;
  return node;
}
