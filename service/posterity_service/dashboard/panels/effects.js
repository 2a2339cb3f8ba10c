// What each level of each factor adds, in a fleet.

import { ask } from "../api.js";
import { QUANTILES } from "../charts/fan.js";
import { forest } from "../charts/forest.js";
import { card, choices, el, field, figure, note, region, whenChanged } from "../dom.js";
import { whole } from "../format.js";
import { go } from "../place.js";

const AT_EACH_END = 7;
const SCALES = {
  log: "On the log scale, where 0.1 is about 10% more.",
  additive: "In the target’s units.",
  coefficient: "In the coefficient’s own units.",
};

export const scaleNote = ([{ scale }]) => note(`Against the average level. ${SCALES[scale]}`);

function factorFigure([factor, effects]) {
  const sorted = effects.toSorted((a, b) => b.quantiles["0.5"] - a.quantiles["0.5"]);
  const ends = sorted.filter((_, n) => n < AT_EACH_END || n >= sorted.length - AT_EACH_END);
  const rows = ends.map(({ level, quantiles }) => ({
    label: String(level ?? "per unit"),
    quantiles,
  }));
  const detail =
    ends.length < sorted.length &&
    `the highest and lowest ${AT_EACH_END} of ${whole(sorted.length)}`;
  return figure(factor, detail, forest(`Effects of ${factor}`, rows));
}

async function draw(outline, term) {
  const { effects } = await ask(outline, "effects", { terms: [term], quantiles: QUANTILES });
  const byFactor = Map.groupBy(effects, ({ factor }) => factor);
  return [el("div.figures", {}, [...byFactor].map(factorFigure)), scaleNote(effects)];
}

export function effects() {
  const charts = region();
  const termBox = el("select", { change: () => go({ term: termBox.value }) });
  const node = card("effects", "Group effects", field("Effect on", termBox), charts.node);
  const show = whenChanged((outline, term) => {
    node.hidden = !term;
    choices(termBox, outline.terms, term);
    if (term) charts.show(() => draw(outline, term));
  });
  return { node, update: (outline, { term }) => show(outline, term) };
}
