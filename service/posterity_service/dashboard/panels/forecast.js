// The fan chart of one series and target.

import { ask } from "../api.js";
import { QUANTILES } from "../charts/fan.js";
import { card, choices, el, field, fill, region, whenChanged } from "../dom.js";
import { go } from "../place.js";
import { heldRows, listed, outlook } from "./outlook.js";
import { picker } from "./picker.js";

export const MAX_HORIZON = 1000;
const PAST_PER_HORIZON = 3;
const LEAST_PAST = 40;

export function forecast() {
  const [chart, title, held] = [region(), el("span"), el("div.controls")];
  const seriesBox = picker((series) => go({ series: String(new URLSearchParams(series)) }));
  const targetBox = el("select", { change: () => go({ target: targetBox.value }) });
  const targetField = field("Target", targetBox);
  const horizonBox = el("input", {
    type: "number",
    min: 1,
    max: MAX_HORIZON,
    required: true,
    change: () => horizonBox.reportValidity() && go({ horizon: horizonBox.value }),
  });
  const typed = new Map(); // By regressor: what to hold it at, in place of its last value.
  let redraw;

  const showHeld = whenChanged((last) => {
    const change = ({ target: { name, value } }) => {
      if (value) typed.set(name, Number(value));
      else typed.delete(name);
      redraw();
    };
    const box = ([name, placeholder]) =>
      field(
        name,
        el("input", {
          type: "number",
          step: "any",
          name,
          placeholder,
          value: typed.get(name),
          change,
        }),
      );
    fill(held, last.map(box));
  });

  async function draw(outline, series, target, horizon) {
    const periods = Math.max(PAST_PER_HORIZON * horizon, LEAST_PAST);
    const history = await ask(outline, "history", { series, periods, horizon });
    const last = Object.entries(history.regressors).filter(
      ([name]) => outline.regressors[name] === "given",
    );
    showHeld(last);
    const values = Object.fromEntries(
      last.map(([name, value]) => [name, typed.get(name) ?? value]),
    );
    const future = heldRows(outline, series, history.ahead, values);
    const answer = await ask(outline, "forecast", {
      horizon,
      quantiles: QUANTILES,
      series: [series],
      future,
    });
    const source = typed.size ? "" : `, as last seen`;
    const remark = last.length && `The forecast holds ${listed(values)}${source}.`;
    return outlook(
      answer,
      target,
      { time: history.time, values: history.observed[target] },
      340,
      remark,
    );
  }

  const show = whenChanged((outline, series, target, horizon) => {
    fill(title, `Forecast of ${target}`, el("small", {}, outline.frequency));
    seriesBox.update(outline, series);
    choices(targetBox, outline.targets, target);
    targetField.hidden = outline.targets.length < 2;
    horizonBox.value = horizon;
    redraw = () => chart.show(() => draw(outline, series, target, horizon));
    redraw();
  });

  const controls = el(
    "div.controls",
    {},
    seriesBox.node,
    targetField,
    held,
    field("Horizon", horizonBox),
  );
  return {
    node: card("forecast", title, controls, chart.node),
    update: (outline, { series, target, horizon }) => show(outline, series, target, horizon),
  };
}
