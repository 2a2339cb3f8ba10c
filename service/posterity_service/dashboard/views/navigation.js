// The list of models at the side.

import { el, fill, whenChanged } from "../dom.js";
import { verdict } from "../health.js";
import { link } from "../place.js";

const show = whenChanged((entries, current) => {
  const item = (href, here, ...content) =>
    el("a", { href, "aria-current": here && "page" }, content);
  fill(
    document.querySelector("nav"),
    item("#/", !current, "All models"),
    entries.map(([model, [tone, words]]) => {
      const dot = el(`span.dot.${tone}`, { role: "img", "aria-label": words, title: words });
      return item(link({ model }), model === current, dot, el("span", {}, model));
    }),
  );
});

export function showNavigation(models, current) {
  show(
    models.map((health) => [health.name, verdict(health)]),
    current,
  );
}
