// Building the page. Whatever comes from a run goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Only if it differs, so that a screen reader is not told the same thing every second. */
export function say(node, text, tone) {
  if (node.textContent !== text) node.textContent = text;
  if (tone) node.dataset.tone = tone;
}

export const number = (value) =>
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });

/** Throws an error that is fit to be shown. */
export async function post(path, body) {
  const isJson = body && !(body instanceof Blob);
  const answer = await fetch(path, {
    method: "POST",
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  }).catch(() => Promise.reject(new Error("The dashboard does not answer.")));
  const result = await answer.json().catch(() => ({ detail: answer.statusText }));
  if (answer.ok) return result;
  throw new Error(result.detail[0]?.msg ? `${result.detail[0].loc.findLast(isNaN)}: ${result.detail[0].msg}` : result.detail);
}
