// A search box over a model's series. It only ever holds one page of them.

import { get } from "../api.js";
import { el, field, fill } from "../dom.js";
import { seriesName, whole } from "../format.js";

const PAUSE_MS = 150;

export function picker(choose) {
  const list = el("ul", { id: "matches", role: "listbox", "aria-label": "Matching series" });
  const count = el("small", { role: "status" });
  // A press on the list must not take the focus from the box, which would close it.
  const popup = el(
    "div.popup",
    { hidden: true, mousedown: (event) => event.preventDefault() },
    list,
    count,
  );
  const input = el("input", {
    role: "combobox",
    autocomplete: "off",
    maxlength: 200,
    "aria-controls": "matches",
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    focus: open,
    click: () => popup.hidden && open(),
    input: () => search(PAUSE_MS),
    blur: close,
    keydown,
  });
  let outline, current, timer, active;

  function open() {
    input.value = "";
    search(0);
  }

  function close() {
    clearTimeout(timer);
    timer = null;
    expand(false);
    input.value = input.placeholder = current;
  }

  function expand(expanded) {
    popup.hidden = !expanded;
    input.ariaExpanded = String(expanded);
  }

  function search(delay) {
    clearTimeout(timer);
    activate(null);
    const mine = (timer = setTimeout(async () => {
      const page = await get(outline, "series", { search: input.value }).catch((error) => error);
      if (mine !== timer) return;
      fill(list, page.series?.map(option));
      fill(count, page.message ?? tally(page));
      expand(true);
      activate(list.firstChild);
    }, delay));
  }

  function tally({ matches, series }) {
    if (matches > series.length)
      return `${series.length} of ${whole(matches)}. Type to narrow them.`;
    return matches ? `${matches} of ${whole(outline.series)}` : "No series has such a key.";
  }

  function option(series, n) {
    const click = () => {
      close();
      choose(series);
    };
    return el("li", { id: `match-${n}`, role: "option", click }, seriesName(series));
  }

  function activate(item) {
    active = item;
    for (const one of list.children) one.ariaSelected = String(one === item);
    input.setAttribute("aria-activedescendant", item?.id ?? "");
    item?.scrollIntoView({ block: "nearest" });
  }

  function keydown(event) {
    const { key } = event;
    const next = { ArrowDown: active?.nextSibling, ArrowUp: active?.previousSibling };
    if (key === "Escape") return close();
    if (key in next) event.preventDefault();
    if (popup.hidden) {
      if (input.value === current && (key in next || key.length === 1)) open();
    } else if (key === "Enter") active?.click();
    else if (next[key]) activate(next[key]);
  }

  const node = el("div.picker", {}, field("Series", input), popup);
  function update(shown, series) {
    [outline, current] = [shown, seriesName(series)];
    node.hidden = outline.series < 2;
    if (popup.hidden) input.value = input.placeholder = current;
  }
  return { node, update };
}
