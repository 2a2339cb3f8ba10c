// One model's page: how it is doing, what it forecasts, and its past.

import { call, modelPath } from "../api.js";
import { el, fill, problem } from "../dom.js";
import { convergence } from "../panels/convergence.js";
import { refits } from "../panels/refits.js";
import { schedule } from "../panels/schedule.js";
import { summary } from "../panels/summary.js";
import { versions } from "../panels/versions.js";
import { fitted } from "./fitted.js";

export function modelView(name) {
  const [head, answers] = [summary(name), fitted(name)];
  const [gate, versionList, refitList] = [convergence(), versions(name), refits()];
  const [timetable, trouble] = [schedule(name), el("div")];
  const read = (route) => call("GET", `${modelPath(name)}/${route}`);
  let seen;

  /** The lists change only when the health does, so they are not polled. */
  async function showPast(health) {
    const mine = JSON.stringify({ ...health, refit: { ...health.refit, progress: null } });
    if (seen === (seen = mine)) return;
    try {
      const lists = await Promise.all([read("versions"), read("refits?limit=8")]);
      const { versions, refits } = Object.assign(...lists);
      if (seen !== mine) return;
      head.showFigures(health, versions);
      gate.update(versions);
      versionList.update(versions, health.version);
      refitList.update(refits);
      fill(trouble);
    } catch (error) {
      seen = null;
      fill(trouble, problem(error.message));
    }
  }

  function update(health, here) {
    const version = Number(here.version) || health.version;
    head.update(health, version);
    answers.update(version, here);
    timetable.update(health.schedule);
    showPast(health);
  }

  const last = el("div.pair", {}, refitList.node, timetable.node);
  const parts = [
    head.node,
    trouble,
    answers.forecast,
    gate.node,
    answers.rest,
    versionList.node,
    last,
  ];
  return { node: el("div.view", {}, parts), update };
}
