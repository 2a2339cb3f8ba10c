// The latest refits, and how each ended.

import { card, el, fill, note, table, whenChanged } from "../dom.js";
import { duration, when, whole } from "../format.js";
import { pill, underWay } from "../health.js";

const TONES = { promoted: "good", rejected: "warn", failed: "bad" };

export function reasons({ reasons: all }, most = 3) {
  const more = all.length > most && el("li", {}, `and ${whole(all.length - most)} more`);
  return (
    all.length > 0 &&
    el(
      "ul.reasons",
      {},
      all.slice(0, most).map((text) => el("li", {}, text)),
      more,
    )
  );
}

function outcome(refit) {
  const { status } = refit;
  const tone = underWay(refit) ? "busy" : (TONES[status] ?? "idle");
  return [
    pill(tone, status[0].toUpperCase() + status.slice(1)),
    status === "failed" && reasons(refit, 1),
  ];
}

const COLUMNS = {
  Asked: ({ created }) => when(created),
  By: ({ trigger }) => trigger,
  Outcome: outcome,
  Version: ({ version }) => (version ? `v${version}` : "–"),
  Took: ({ created, finished }) =>
    duration(finished && (new Date(finished) - new Date(created)) / 1000),
};

export function refits() {
  const body = el("div");
  const update = whenChanged((refits) =>
    fill(body, refits.length ? table(COLUMNS, refits) : note("None yet.")),
  );
  return { node: card("refits", "Latest refits", null, body), update };
}
