/** The top of the operator's page: the state, the warnings and the pause. */
import { $, element, follow, get, post, say, words } from "./shared.js";

const STATES = {
  listening: "Listening",
  paused: "Paused",
  opted_out: "A visitor has opted out",
  muted: "The microphone gives only silence",
  lost: "Not listening",
  off: "No microphone is in use",
  closed: "Not listening",
};

let listed;
follow((view, isSignedOut) => {
  $("#signed-out").hidden = !isSignedOut;
  const state = view ? STATES[view.state] : isSignedOut ? "Signed out" : "No connection to the server";
  say($("#state"), view?.paused && view.state !== "paused" ? `Paused. ${state}` : state);
  if (view) [$("#pause").hidden, $("#resume").hidden] = [view.paused, !view.paused];
  const texts = view && Object.values(view.warnings);
  if (listed === (listed = JSON.stringify(texts))) return;
  const items = (texts ?? []).map((text) => element("li", { class: "alert" }, `${text[0].toUpperCase()}${text.slice(1)}.`));
  $("#warnings").replaceChildren(...(texts?.length === 0 ? [element("li", { class: "soft" }, "No warnings.")] : items));
});

for (const action of ["pause", "resume"]) {
  $(`#${action}`).onclick = async () => {
    const status = await post(`v1/${action}`);
    const why = [401, 403].includes(status) ? "you are signed out" : "the server did not answer";
    say($("#failure"), status === 200 ? "" : `${words(action)} did not work: ${why}.`);
  };
}

const { thresholds, min_level_db: level, counts_only: countsOnly, has_token: hasToken } = await get("v1/settings");
$("#sign-out").hidden = !hasToken;
say(
  $("#settings"),
  `A gender label needs ${Math.round(100 * thresholds.gender)}% confidence. ` +
    (level === null ? "There is no minimum level." : `The minimum level is ${level} dB.`) +
    (countsOnly ? " No single result leaves the device." : ""),
);
