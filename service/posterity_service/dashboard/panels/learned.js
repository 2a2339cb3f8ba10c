// What the fit learned of one series: coefficients' paths, constant ones, and R² by component.

import { ask } from "../api.js";
import { fan, QUANTILES } from "../charts/fan.js";
import { forest } from "../charts/forest.js";
import { card, el, figure, note, region, whenChanged } from "../dom.js";
import { seriesName } from "../format.js";

const MOST_ROWS = 16;

const row = ({ term, quantiles }) => ({
  label: term,
  quantiles: Object.fromEntries(
    Object.entries(quantiles).map(([level, [value]]) => [level, value]),
  ),
});

/** A median, in widths of its interval. */
const clarity = ({ quantiles: q }) => Math.abs(q["0.5"]) / (q["0.9"] - q["0.1"]) || 0;

function rows(title, estimates) {
  const all = estimates.map(row);
  const kept = new Set(all.toSorted((a, b) => clarity(b) - clarity(a)).slice(0, MOST_ROWS));
  const detail = kept.size < all.length && `the ${kept.size} clearest of ${all.length}`;
  return (
    all.length > 0 &&
    figure(
      title,
      detail,
      forest(
        title,
        all.filter((one) => kept.has(one)),
      ),
    )
  );
}

async function draw(outline, series, target) {
  const request = { series: [series], quantities: ["coefficient", "r2"], quantiles: QUANTILES };
  const { estimates } = await ask(outline, "learned", request);
  const of = (quantity) =>
    estimates.filter((one) => one.target === target && one.quantity === quantity);
  if (!estimates.length) return note("The count model has neither coefficients nor an R².");
  const path = (one) =>
    figure(one.term, "coefficient over time", fan(`Path of ${one.term}`, 190, one));
  const figures = el(
    "div.figures",
    {},
    of("coefficient")
      .filter(({ time }) => time)
      .map(path),
    rows(
      "Constant coefficients",
      of("coefficient").filter(({ time }) => !time),
    ),
    rows("R² by component", of("r2")),
  );
  return [figures, note("Medians with 80% and 95% intervals, on the transformed target’s scale.")];
}

export function learned() {
  const [charts, subject] = [region(), el("small")];
  const show = whenChanged((outline, series, target) => {
    subject.textContent = [target, seriesName(series)].filter(Boolean).join(" · ");
    charts.show(() => draw(outline, series, target));
  });
  return {
    node: card("learned", ["What the fit learned", subject], null, charts.node),
    update: (outline, { series, target }) => show(outline, series, target),
  };
}
