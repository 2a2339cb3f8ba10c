// Every model's health at a glance.

import { el, fill, note, problem, table, whenChanged } from "../dom.js";
import { fixed, kindName, percent, period, when, whole } from "../format.js";
import { pill, verdict } from "../health.js";
import { nextRefit } from "../panels/schedule.js";
import { link } from "../place.js";

const COLUMNS = {
  Model: ({ name, champion }) => [
    el("a.name", { href: link({ model: name }) }, name),
    champion && el("small", {}, `${kindName(champion.kind)}, ${whole(champion.series)} series`),
  ],
  Health: (health) => pill(...verdict(health)),
  Champion: ({ champion }) =>
    champion ? [`v${champion.version}`, el("small", {}, when(champion.created))] : "–",
  "Data until": ({ champion }) => period(champion?.data_end),
  "R-hat": ({ champion }) => fixed(champion?.r_hat, 3),
  "Bulk ESS": ({ champion }) => whole(champion?.ess_bulk),
  Divergences: ({ champion }) => whole(champion?.divergences),
  Skill: ({ champion }) => percent(champion?.skill),
  "Next refit": ({ schedule }) => nextRefit(schedule),
};

const welcome = () =>
  el(
    "section.card.welcome",
    {},
    el("h2", {}, "No models yet"),
    el("p", {}, "Describe a table in a few lines, as ", el("code", {}, "sales.yaml"), ":"),
    el("pre", {}, "name: sales\ndata: {source: sales.csv, time: month, target: units}"),
    el("p", {}, "Fit it, and it appears here:"),
    el("pre", {}, "posterity fit sales.yaml"),
    note("To look around first, start the service with ", el("code", {}, "posterity demo"), "."),
  );

function summary(models) {
  const ailing = models.filter((health) => ["warn", "bad"].includes(verdict(health)[0])).length;
  const serving = `${models.filter(({ champion }) => champion).length} of ${models.length} serving`;
  return ailing ? `${serving} · ${ailing} ${ailing > 1 ? "need" : "needs"} attention` : serving;
}

export function overview() {
  const node = el("div.view");
  const show = whenChanged((models, missing) =>
    fill(
      node,
      el(
        "header",
        {},
        el("div", {}, el("h1", {}, "Models"), models.length > 0 && note(summary(models))),
      ),
      missing && problem(`There is no model named ${missing}.`),
      models.length ? el("section.card", { id: "models" }, table(COLUMNS, models)) : welcome(),
    ),
  );
  return { node, update: (models, here) => show(models, here.model) };
}
