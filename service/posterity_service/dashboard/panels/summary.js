// The head of a model's page: its name and health, what needs saying, and the main figures.

import { action } from "../actions.js";
import { modelPath } from "../api.js";
import { el, fill, note, whenChanged } from "../dom.js";
import { kindName, percent, period, when, whole } from "../format.js";
import { pill, underWay, verdict } from "../health.js";
import { link } from "../place.js";
import { reasons } from "./refits.js";
import { nextRefit } from "./schedule.js";

const banner = (tone, text, ...controls) =>
  el(`div.banner.${tone}`, {}, el("div", {}, text), controls);
const tile = (label, value, detail) =>
  el("div", {}, el("dt", {}, label), el("dd", {}, value, el("small", {}, detail)));

function lastRefit(name, refit, champion) {
  const fallback = champion ? `v${champion} still answers.` : "Nothing is served yet.";
  if (refit?.status === "unchanged" && Date.now() - new Date(refit.finished) < 600_000) {
    const request = ["POST", `${modelPath(name)}/refits`, { force: true }];
    const text = "The data and the spec are unchanged, so nothing was refitted.";
    return banner("idle", text, action("Refit anyway", "The refit is queued.", ...request));
  }
  if (refit?.status === "failed") {
    return banner("bad", [`The last refit failed. ${fallback}`, reasons(refit)]);
  }
  if (refit?.status === "rejected" && refit.version !== champion) {
    return banner("warn", [`v${refit.version} was not promoted. ${fallback}`, reasons(refit)]);
  }
  return (
    !champion &&
    !underWay(refit) &&
    banner("idle", "This model has no champion. Refit it to get one.")
  );
}

function hindsightTile(scores) {
  const count = scores.reduce((sum, { observations }) => sum + observations, 0);
  if (!count) return tile("Hindsight", "–", "once later data arrive");
  const inside = scores.reduce(
    (sum, { observations, coverage }) => sum + observations * coverage,
    0,
  );
  return tile("Hindsight", percent(inside / count), `of ${whole(count)} fell in the 80% band`);
}

function figures({ champion, schedule }, versions) {
  return [
    tile("Champion", `v${champion.version}`, ["fitted ", when(champion.created)]),
    tile("Data until", period(champion.data_end), ["first seen ", when(champion.data_seen)]),
    tile("Skill", percent(champion.skill), "over seasonal naive"),
    hindsightTile(versions.flatMap(({ hindsight }) => hindsight ?? [])),
    tile("Next refit", nextRefit(schedule), schedule?.cron ?? "no schedule"),
  ];
}

export function summary(name) {
  const path = modelPath(name);
  const [state, about, tiles] = [el("span"), note(), el("dl.tiles")];
  const [banners, running] = [el("div.stack"), el("div.stack")];
  const [stage, bar] = [el("span", { role: "status" }), el("progress", { "aria-label": "Refit" })];
  const refit = action("Refit", "The refit is queued.", "POST", `${path}/refits`);
  refit.classList.add("primary");

  const showState = whenChanged((...words) => fill(state, pill(...words)));
  const showRunning = whenChanged((id) => {
    const cancel = action("Cancel", "The refit is cancelled.", "POST", `v1/refits/${id}/cancel`);
    fill(running, id && banner("busy", [stage, bar], cancel));
  });
  const showBanners = whenChanged((refit, champion, held, viewed) =>
    fill(
      banners,
      held &&
        banner(
          "warn",
          `A rollback holds v${champion}. Refits register new versions, but promote none.`,
          action("Lift the hold", "The hold is lifted.", "DELETE", `${path}/hold`),
        ),
      lastRefit(name, refit, champion),
      viewed !== champion &&
        banner(
          "idle",
          `You are looking at v${viewed}, which is not the champion.`,
          el("a", { href: link({ model: name }) }, "Show the champion"),
        ),
    ),
  );

  function update(health, viewed) {
    const { refit, version, held } = health;
    const described = health.champion ?? health.latest;
    const { stage: doing = "Queued", done, total } = refit?.progress ?? {};
    fill(about, described && `${kindName(described.kind)} · ${whole(described.series)} series`);
    stage.textContent = total ? `${doing}: ${whole(done)} of ${whole(total)}` : doing;
    if (total) bar.value = done / total;
    else bar.removeAttribute("value");
    showState(...verdict(health));
    showRunning(underWay(refit) && refit.id);
    showBanners(refit && { ...refit, progress: null }, version, held, viewed);
  }

  const title = el("div", {}, el("div.title", {}, el("h1", {}, name), state), about);
  return {
    node: el(
      "div.stack",
      { id: "summary" },
      el("header", {}, title, refit),
      running,
      banners,
      tiles,
    ),
    update,
    showFigures: (health, versions) => fill(tiles, health.champion && figures(health, versions)),
  };
}
