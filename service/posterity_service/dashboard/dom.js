// Building the page. A string only ever becomes a text node or an attribute's value.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element. `tag` may name classes, as in "p.note"; a function among `attributes` listens. */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else if (value != null && value !== false) node.setAttribute(key, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** Replace what `node` holds. The keyboard stays on the same control, or else nearby. */
export function fill(node, ...children) {
  const focused = document.activeElement;
  const inside = focused !== node && node.contains(focused);
  node.replaceChildren(...present(children));
  if (inside) {
    const twin = [...node.querySelectorAll(focused.tagName)].find((one) =>
      one.isEqualNode(focused),
    );
    (twin ?? node.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
}

/** `render`, but only when its arguments differ from the last call's. */
export function whenChanged(render) {
  let last;
  return (...inputs) => {
    if (last !== (last = JSON.stringify(inputs))) render(...inputs);
  };
}

export const field = (label, control) => el("label.field", {}, el("span", {}, label), control);
export const note = (...text) => el("p.note", {}, text);
export const problem = (...text) => el("p.problem", { role: "alert" }, text);

export function card(id, title, controls, ...body) {
  const header = el("header", {}, el("h2", { id: `${id}-title` }, title), controls);
  return el("section.card", { id, tabindex: -1, "aria-labelledby": `${id}-title` }, header, body);
}

export const figure = (title, detail, chart) =>
  el("figure", {}, el("figcaption", {}, title, detail && el("small", {}, detail)), chart);

/** `columns` maps each heading to a function from a row to its cell. */
export function table(columns, rows) {
  const headings = Object.keys(columns).map((heading) => el("th", { scope: "col" }, heading));
  const cells = (row) => Object.values(columns).map((cell) => el("td", {}, cell(row)));
  const body = el(
    "tbody",
    {},
    rows.map((row) => el("tr", {}, cells(row))),
  );
  return el("div.scroll", {}, el("table", {}, el("thead", {}, el("tr", {}, headings)), body));
}

export function choices(select, values, chosen) {
  select.replaceChildren(...values.map((value) => el("option", { value }, value)));
  select.value = chosen;
}

/** A box for what takes a request to make. A slow answer never replaces a later one. */
export function region() {
  const node = el("div.region");
  let latest;
  async function show(make) {
    const mine = (latest = Symbol());
    node.ariaBusy = "true";
    const again = el("button", { click: () => show(make) }, "Try again");
    const content = await make().catch((error) => problem(error.message, error.passing && again));
    if (mine !== latest) return;
    fill(node, content);
    node.ariaBusy = "false";
  }
  return { node, show };
}
