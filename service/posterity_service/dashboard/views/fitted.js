// The panels that put questions to one version, and what the URL chooses in them.

import { get } from "../api.js";
import { el, fill, problem } from "../dom.js";
import { effects } from "../panels/effects.js";
import { forecast, MAX_HORIZON } from "../panels/forecast.js";
import { learned } from "../panels/learned.js";
import { newcomer } from "../panels/newcomer.js";

const HORIZONS = { hourly: 48, daily: 28, weekdays: 20, weekly: 13, monthly: 18, yearly: 6 };

async function open(model, version) {
  const asked = [
    get({ model, version }, "outline"),
    get({ model, version }, "series", { limit: 1 }),
  ];
  const [
    outline,
    {
      series: [first],
    },
  ] = await Promise.all(asked);
  return { outline, first };
}

function chosen({ outline, first }, here) {
  const among = (values, value) => (values.includes(value) ? value : values[0]);
  const horizon = Math.floor(here.horizon);
  const keys = [...new URLSearchParams(here.series)];
  return {
    series: keys.length ? Object.fromEntries(keys) : first,
    target: among(outline.targets, here.target),
    term: among(outline.terms, here.term),
    horizon: horizon >= 1 ? Math.min(horizon, MAX_HORIZON) : (HORIZONS[outline.frequency] ?? 12),
  };
}

export function fitted(model) {
  const panels = [forecast(), learned(), effects(), newcomer()];
  const [top, rest] = [el("div.stack"), el("div.stack")];
  let opened = {};
  let latest;

  async function update(version, here) {
    const mine = (latest = Symbol());
    if (!version) return [top, rest].forEach((node) => fill(node));
    if (opened.version !== version) opened = { version, contents: open(model, version) };
    const contents = await opened.contents.catch((error) => error);
    if (mine !== latest) return;
    if (contents instanceof Error) {
      opened = {};
      fill(top, problem(contents.message));
      return fill(rest);
    }
    if (!rest.firstChild) {
      fill(top, panels[0].node);
      fill(
        rest,
        panels.slice(1).map(({ node }) => node),
      );
    }
    for (const panel of panels) panel.update(contents.outline, chosen(contents, here));
  }
  return { forecast: top, rest, update };
}
