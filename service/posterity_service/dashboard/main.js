// Follows the URL and the service, and keeps the right view up to date.

import { call, Declined } from "./api.js";
import { el, fill, problem } from "./dom.js";
import { refreshTimes } from "./format.js";
import { underWay } from "./health.js";
import { place } from "./place.js";
import { modelView } from "./views/model.js";
import { overview } from "./views/overview.js";
import { showNavigation } from "./views/navigation.js";

const BUSY_MS = 1000;
const QUIET_MS = 5000;

const main = document.querySelector("main");
const outage = document.querySelector("#outage");
let models, shown, timer, latest;

function render() {
  if (!models) return;
  const here = place();
  const health = models.find(({ name }) => name === here.model);
  if (!shown || shown.name !== health?.name) {
    shown = { name: health?.name, ...(health ? modelView(health.name) : overview()) };
    document.title = health ? `${health.name} · Posterity` : "Posterity";
    fill(main, shown.node);
    scrollTo(0, 0);
  }
  showNavigation(models, shown.name);
  shown.update(health ?? models, here);
}

async function poll() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = (latest = Symbol());
  const answer = await call("GET", "v1/models").catch((error) => error);
  if (mine !== latest) return;
  if (answer instanceof Declined) {
    return fill(outage, problem(answer.message), el("button", { click: poll }, "Enter a token"));
  }
  if (answer instanceof Error) {
    fill(outage, problem(`${answer.message} What is shown may be out of date.`));
  } else {
    models = answer.models;
    fill(outage);
  }
  timer = setTimeout(poll, models?.some(({ refit }) => underWay(refit)) ? BUSY_MS : QUIET_MS);
  render();
  refreshTimes();
}

addEventListener("hashchange", render);
addEventListener("acted", poll);
document.addEventListener("visibilitychange", poll);
document.querySelector("#skip").addEventListener("click", () => main.focus());
poll();
