// The versions, how they scored in hindsight, and which one is served.

import { action } from "../actions.js";
import { modelPath } from "../api.js";
import { card, el, fill, note, table, whenChanged } from "../dom.js";
import { fixed, percent, period, when, whole } from "../format.js";
import { pill } from "../health.js";
import { link } from "../place.js";
import { reasons } from "./refits.js";

const KEY =
  "Coverage and loss are hindsight: how a version’s forecasts did once later refits brought the " +
  "truth. Coverage is that of the 80% band. The quantile loss is relative to seasonal naive’s, so " +
  "below 1 is better.";

function standing({ version, passed }, champion) {
  if (version === champion) return pill("good", "Champion");
  return passed ? pill("idle", "Passed") : pill("bad", "Rejected");
}

function move(name, { version, sound, served }, champion) {
  if (!sound || version === champion) return null;
  const [path, done] = [modelPath(name), `v${version} is the champion.`];
  const button =
    served && version < champion
      ? action("Roll back", done, "POST", `${path}/rollback`, { version })
      : action("Promote", done, "POST", `${path}/versions/${version}/promote`);
  button.ariaLabel = `${button.textContent}: v${version}`;
  return button;
}

const columns = (model, champion) => ({
  Version: ({ version, sound, created }) => [
    sound ? el("a.name", { href: link({ model, version }) }, `v${version}`) : `v${version}`,
    el("small", {}, when(created)),
  ],
  Gate: (one) => [standing(one, champion), !one.passed && reasons(one, 1)],
  "Data until": ({ data_end }) => period(data_end),
  Sampler: ({ adaptation, attempts }) => [
    adaptation?.replace("_", " ") ?? "–",
    attempts > 1 && el("small", {}, `${whole(attempts)} attempts`),
  ],
  "R-hat": ({ r_hat }) => fixed(r_hat, 3),
  Skill: ({ skill }) => percent(skill),
  Coverage: ({ hindsight }) => [
    percent(hindsight?.coverage),
    hindsight && el("small", {}, `of ${whole(hindsight.observations)}`),
  ],
  Loss: ({ hindsight }) => fixed(hindsight?.relative_wql, 2),
  Action: (one) => move(model, one, champion),
});

export function versions(name) {
  const body = el("div");
  const node = card("versions", "Versions", null, body, note(KEY));
  node.hidden = true;
  const update = whenChanged((versions, champion) => {
    node.hidden = !versions.length;
    fill(body, table(columns(name, champion), versions));
  });
  return { node, update };
}
