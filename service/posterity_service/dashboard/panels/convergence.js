// Convergence across refits.

import { call } from "../api.js";
import { gateChart } from "../charts/gate.js";
import { card, el, figure, note, region, whenChanged } from "../dom.js";

function measures(gate) {
  const share = ({ divergences, draws }) => (draws ? divergences / draws : null);
  return [
    [
      "R-hat",
      `at most ${gate.r_hat}`,
      {
        lines: { "R-hat": (one) => one.r_hat },
        format: ".3f",
        ideal: 1,
        limit: gate.r_hat,
      },
    ],
    [
      "Bulk and tail ESS",
      `at least ${gate.ess}`,
      {
        lines: { bulk: (one) => one.ess_bulk, tail: (one) => one.ess_tail },
        format: ",.0f",
        ideal: 0,
        limit: gate.ess,
      },
    ],
    [
      "Divergences",
      `at most ${100 * gate.divergent}%`,
      {
        lines: { divergent: share },
        format: ".2~%",
        ideal: 0,
        limit: gate.divergent,
      },
    ],
    [
      "Pareto k",
      `at most ${gate.k_hat}`,
      {
        lines: { k: (one) => one.k_hat },
        format: ".2f",
        ideal: 0,
        limit: gate.k_hat,
      },
    ],
    [
      "Fit time",
      "seconds",
      {
        lines: { seconds: (one) => one.seconds },
        format: ",.3~r",
        ideal: 0,
      },
    ],
  ];
}

async function draw(versions) {
  const measured = ([, , { lines }]) =>
    Object.values(lines).some((figure) => versions.some((one) => figure(one) != null));
  const shown = measures(await call("GET", "dashboard/gate.json")).filter(measured);
  const chart = ([title, detail, options]) =>
    figure(title, detail, gateChart(title, versions, options));
  return [
    el("div.figures.small", {}, shown.map(chart)),
    versions.every(({ draws }) => !draws) &&
      note("The posterior is exact, so no sampler had to converge."),
  ];
}

export function convergence() {
  const charts = region();
  const key = el(
    "ul.legend",
    {},
    el("li.tail", {}, "Tail ESS"),
    el("li.limit", {}, "The gate’s limit"),
    el("li.rejected", {}, "Rejected"),
  );
  const node = card("convergence", "Convergence across refits", key, charts.node);
  node.hidden = true;
  const update = whenChanged((versions) => {
    node.hidden = !versions.length;
    charts.show(() => draw(versions.toReversed()));
  });
  return { node, update };
}
