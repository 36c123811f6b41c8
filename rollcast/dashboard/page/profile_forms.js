// The forms that say what a profile's screens, actions, rewards and endings are, and the list of what it has.

import { byId, element, say } from "./dom.js";

const words = (text) => text.match(/[^\s,]+/g) ?? [];
const option = (value, text = value) => element("option", { value }, text);
const MEANINGS = { _change: "the change in", _rate: "the rate a second of", _idle: "the seconds since a rise in" };

/** A choice that is still there stays chosen. */
function offer(list, options) {
  const { value } = list;
  list.replaceChildren(...options);
  if (options.some((each) => each.value === value)) list.value = value;
}

function described(signal, signals) {
  const suffix = Object.keys(MEANINGS).find((each) => signal.endsWith(each) && signals.includes(signal.slice(0, -each.length)));
  return suffix ? `${MEANINGS[suffix]} ${signal.slice(0, -suffix.length)}` : `the value of ${signal}`;
}

export class ProfileForms {
  #state = {};

  /** `edit` sends one, and resolves to whether it went well. */
  constructor(edit) {
    this.edit = edit;
    this.onSubmit(byId("new-profile"), (fields) => ({ ...fields, verb: "new" }));
    this.onSubmit(byId("name-screen"), (fields) => ({ ...fields, verb: "screen" }));
    this.onSubmit(byId("screen-role"), ({ role, taps }) => ({ verb: "role", name: this.#state.screen, role, taps: words(taps) }));
    this.onSubmit(byId("add-action"), ({ name }, all) => ({ verb: "action", name, parts: all.getAll("part") }), true);
    this.onSubmit(byId("add-reward"), ({ source, weight }) => {
      const [kind, name] = source.split(" ");
      return { verb: "reward", source: kind, name, weight: Number(weight) };
    });
    this.onSubmit(byId("add-termination"), (fields) => ({ ...fields, verb: "termination", bound: Number(fields.bound) }));
    this.onSubmit(byId("time-limit"), ({ steps }) => ({ verb: "time_limit", steps: Number(steps) }));
    this.onSubmit(byId("pace"), ({ period, waits }) => ({ verb: "pace", period: Number(period), waits: Boolean(waits) }));
    this.onSubmit(byId("set-package"), (fields) => ({ ...fields, verb: "package" }));
  }

  onSubmit(form, editOf, isCleared = false) {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const fields = new FormData(form);
      const edit = editOf(Object.fromEntries(fields), fields);
      if (edit && (await this.edit(edit)) && isCleared) form.reset();
    };
  }

  show(state) {
    const before = this.#state;
    this.#state = state;
    byId("new-profile").hidden = Boolean(state.folder);
    byId("editing").hidden = !state.folder;
    if (!state.folder) return;
    const { screen, tap, control, signal, ending } = state.names;
    say(byId("screen-seen"), state.screen ?? "unknown");
    offer(byId("screen-names"), screen.map((each) => option(each)));
    offer(byId("tap-names"), tap.map((each) => option(each)));
    this.#showRole(before);
    if (state.period !== before.period) byId("pace").elements.period.value = state.period;
    if (state.waits !== before.waits) byId("pace").elements.waits.checked = state.waits;
    if (state.package !== before.package) byId("set-package").elements.package.value = state.package;
    if (`${control}` !== `${before.names?.control}`) byId("action-parts").replaceChildren(...control.map(checkbox));
    const changesFirst = signal.toSorted((a, b) => b.endsWith("_change") - a.endsWith("_change"));
    offer(byId("add-reward").elements.source, [
      ...changesFirst.map((each) => option(`signal ${each}`, described(each, signal))),
      ...ending.map((each) => option(`screen ${each}`, `reaching ${each}`)),
    ]);
    offer(byId("add-termination").elements.signal, signal.map((each) => option(each, described(each, signal))));
    this.#showReadings();
    for (const list of document.querySelectorAll("[data-group]")) {
      list.replaceChildren(...state.outline.filter(({ group }) => group === list.dataset.group).map((line) => this.#line(line)));
    }
  }

  /** What is being typed there outlasts other edits. */
  #showRole(before) {
    const { screen, roles } = this.#state;
    const form = byId("screen-role");
    form.hidden = !screen;
    if (!screen || (screen === before.screen && `${roles[screen]}` === `${before.roles[screen]}`)) return;
    form.elements.role.value = roles[screen][0];
    form.elements.taps.value = roles[screen][1].join(", ");
  }

  #showReadings() {
    const focused = document.activeElement.form?.dataset.name;
    const forms = Object.entries(this.#state.readings).map((each) => this.#reading(...each));
    byId("readings").replaceChildren(...forms);
    forms.find(({ dataset }) => dataset.name === focused)?.elements.text.focus();
    byId("no-readings").hidden = forms.length > 0;
  }

  #reading(name, text) {
    const field = element("input", { name: "text", required: "", placeholder: "the number shown", autocomplete: "off" });
    const label = element("label", {}, `${name}: ${text}`, field);
    const form = element("form", { class: "row", "data-name": name }, label, element("button", {}, "Teach"));
    field.hidden = form.lastChild.hidden = !this.#state.names.number.includes(name);
    this.onSubmit(form, (fields) => ({ ...fields, name, verb: "digits" }));
    return form;
  }

  #line({ kind, name, text }) {
    const remove = element("button", { "aria-label": `Remove ${text}`, title: "Remove" }, "✕");
    remove.onclick = () => this.edit({ verb: "remove", kind, name });
    return element("li", { class: kind }, text, remove);
  }
}

const checkbox = (value) => element("label", {}, element("input", { type: "checkbox", name: "part", value }), value);
