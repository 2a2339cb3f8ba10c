// A form that forecasts a member which the fit has not seen.

import { ask } from "../api.js";
import { QUANTILES } from "../charts/fan.js";
import { forest } from "../charts/forest.js";
import { card, el, field, figure, fill, note, region, whenChanged } from "../dom.js";
import { number, period, seriesName } from "../format.js";
import { scaleNote } from "./effects.js";
import { heldRows, listed, outlook } from "./outlook.js";

const numberBox = (name, placeholder) =>
  el("input", { name, placeholder, type: "number", step: "any" });

function factorField({ name, levels }, n, keys) {
  const required = keys.includes(name);
  const placeholder = required ? "required" : "optional";
  const input = el("input", {
    name,
    required,
    placeholder,
    list: `levels-${n}`,
    autocomplete: "off",
  });
  const options = levels.map((value) => el("option", { value }));
  return [field(name, input), el("datalist", { id: `levels-${n}` }, options)];
}

/** What is filled in under `node`, by name. */
const entered = (node, read) =>
  Object.fromEntries(
    [...node.querySelectorAll("input")]
      .filter(({ value }) => value.trim())
      .map((box) => [box.name, read(box.value)]),
  );

function observations(text, recent) {
  const words = text.split(/[\s;]+|,\s+/).filter(Boolean);
  const wrong = words.find((word) => !Number.isFinite(Number(word)));
  if (wrong) throw new Error(`${wrong} is not a number. Write observations like 12.5 14 1300.`);
  if (words.length > recent.length) throw new Error(`Give at most ${recent.length} observations.`);
  return { time: recent.slice(recent.length - words.length), values: words.map(Number) };
}

async function effectsFigure(outline, member, term) {
  const request = { new_members: [member], terms: [term], quantiles: QUANTILES };
  const levels = (await ask(outline, "effects", request)).effects.filter(
    ({ level }) => level != null,
  );
  const rows = levels.map(({ factor, level, quantiles, new: marked }) => ({
    label: `${factor} ${level}${marked ? " (new)" : ""}`,
    quantiles,
    marked,
  }));
  const title = `Its levels’ effects on ${term}`;
  return (
    rows.length > 0 && el("div", {}, figure(title, null, forest(title, rows)), scaleNote(levels))
  );
}

async function draw(outline, { series: like, horizon, term }, { member, regressors, text }) {
  const [target] = outline.targets;
  const past = observations(text, outline.recent);
  const keys = Object.fromEntries(outline.key_columns.map((name) => [name, member[name]]));
  const { ahead, regressors: last } = await ask(outline, "history", {
    series: like,
    periods: 1,
    horizon,
  });
  const values = { ...last, ...regressors };
  const row = (time, n) => ({
    ...keys,
    ...values,
    [outline.time_column]: time,
    [target]: past.values[n],
  });
  const answer = await ask(outline, "forecast", {
    horizon,
    quantiles: QUANTILES,
    new_members: [member],
    history: past.time.map(row),
    future: heldRows(outline, keys, ahead, values),
  });
  const remark = Object.keys(values).length && `The forecast holds ${listed(values)}.`;
  const chart = figure(
    seriesName(keys),
    `forecast of ${target}`,
    outlook(answer, target, past, 240, remark),
  );
  return el("div.figures", {}, chart, term && (await effectsFigure(outline, member, term)));
}

export function newcomer() {
  const [traits, held, result, hint] = [el("div.controls"), el("div.controls"), region(), note()];
  const first = el("input.wide", {
    placeholder: "optional, such as 12 15 14",
    autocomplete: "off",
  });
  let shown, given;

  const redraw = whenChanged(
    (outline, chosen, given) => given && result.show(() => draw(outline, chosen, given)),
  );
  function submit(event) {
    event.preventDefault();
    const [member, regressors] = [entered(traits, String), entered(held, Number)];
    given = { member, regressors, text: first.value, at: event.timeStamp };
    redraw(...shown, given);
  }

  const showFields = whenChanged((keys, factors, attributes, regressors) => {
    const range = ({ smallest, largest }) => `${number(smallest)} to ${number(largest)}`;
    fill(
      traits,
      factors.map((factor, n) => factorField(factor, n, keys)),
      attributes.map((one) => field(one.name, numberBox(one.name, range(one)))),
    );
    fill(
      held,
      regressors.map((name) => field(name, numberBox(name, "last value"))),
    );
  });

  const button = el("button.primary", {}, "Forecast");
  const form = el(
    "form.controls",
    { submit },
    traits,
    held,
    field("First observations", first),
    button,
  );
  const node = card("newcomer", "Try a new member", null, form, hint, result.node);

  function update(outline, chosen) {
    node.hidden = outline.series < 2 || outline.targets.length > 1;
    if (node.hidden) return;
    const regressors = Object.keys(outline.regressors);
    hint.textContent =
      `A level may be known or new. Observations end at ${period(outline.recent.at(-1))}, as the data do.` +
      (regressors.length
        ? ` A blank regressor takes its last value in ${seriesName(chosen.series)}.`
        : "");
    showFields(outline.key_columns, outline.factors, outline.attributes, regressors);
    shown = [outline, chosen];
    redraw(...shown, given);
  }
  return { node, update };
}
