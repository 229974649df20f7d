/** The figures of the operator's page. The server has already left out what noise alone explains. */
import { amount, drawBars, drawBusy, table, whole } from "./charts.js";
import { daysAfter, longDate, shortDate } from "./dates.js";
import { $, ageGroup, element, get, say, words } from "./shared.js";

const REFRESH_MS = 60e3;
const FEEDBACK = { corrected_gender: "Gender corrected", corrected_age: "Age corrected", corrected_both: "Both corrected", opted_out: "Opted out" };

const settings = await get("v1/settings");
const span = () => $("#span").value;
const days = () => (span() === "week" ? 7 : 1);
const percent = (share) => `${Math.round(100 * share)}%`;
const points = (share) => `${(100 * share).toFixed(1)} points`;
const line = (text, style = "") => element("p", { class: style }, text);
const tile = (id, title, ...parts) => element("section", { id, class: "card" }, element("h2", {}, title), ...parts);

function headline(text, noise) {
  return element("p", { class: "headline" }, text, element("small", {}, noise ? ` ± ${noise}` : ""));
}

function against(change, was, inWords) {
  if (!was) return line(`Nothing is stored for the ${span()} before.`, "soft");
  const earlier = `the ${span()} before (${was})`;
  if (!change) return line(`Not comparable with ${earlier}.`, "soft");
  if (!change.value) return line(`No clear change from ${earlier}.`);
  return line(`${change.value > 0 ? "Up" : "Down"} ${inWords(Math.abs(change.value))} on ${earlier}.`);
}

function totalTile({ chosen: { total, unit }, before, changes }) {
  const was = before && `${amount(before.total)}${before.unit === unit ? "" : ` ${before.unit}s`}${before.is_part ? `, a part ${span()}` : ""}`;
  const size = (change) => (before.total.value ? percent(change / before.total.value) : whole(change));
  const noise = total.value !== null && total.deviation && whole(total.deviation);
  return tile("total", words(`${unit}s`), headline(words(amount(total)), noise), against(changes.total, was, size));
}

function genderTile({ chosen: { women, genders }, before, changes }) {
  if (!women) return tile("women", "Women's voices", line("Too few to tell.", "soft"));
  const names = { female: "Women", male: "Men", unsure: "Children, or unclear" };
  return tile(
    "women",
    "Women's voices",
    headline(percent(women.value), women.deviation && points(women.deviation)),
    against(changes.women, before && (before.women ? percent(before.women.value) : "too few"), points),
    table(Object.entries(genders).map(([label, figure]) => [names[label], amount(figure)])),
  );
}

function ageTile({ chosen, before }) {
  const share = (figure) => (!figure ? "" : figure.value === null ? `under ${percent(figure.limit)}` : percent(figure.value));
  const rows = Object.entries(chosen.ages).map(([label, figure]) => [ageGroup(label, settings), share(figure), share(before?.ages[label])]);
  if (!rows.length) return tile("ages", "How old they sound", line("This needs a finished day with enough visits.", "soft"));
  const note = "Use this to compare periods, not as a census. It leans towards an ordinary crowd, and misses most older people.";
  return tile("ages", "How old they sound", table([["", "Now", "Before"], ...rows]), line(note, "soft"));
}

function feedbackTile({ chosen: { feedback } }) {
  const rows = Object.entries(feedback).filter(([, { value }]) => value).map(([kind, figure]) => [FEEDBACK[kind], amount(figure)]);
  const { limit } = feedback.opted_out;
  const none = limit ? `Too few to tell: each kind is under ${whole(Math.ceil(limit))}.` : "There were none.";
  return tile("feedback", "Corrections and opt-outs", rows.length ? table(rows) : line(none, "soft"));
}

function caveat({ chosen, today }) {
  if (!chosen) return `Nothing is published for this ${span()}. An hour appears once it has ended.`;
  const time = chosen.hours_listened === null ? "" : `: it listened for ${chosen.hours_listened} of ${chosen.hours} hours`;
  return [
    chosen.is_part ? `A part ${span()}${time}.` : "",
    chosen.first <= today && today <= chosen.last ? "Today's figures are rough until midnight." : "",
    chosen.unit === "utterance" ? "Some or all of it counts utterances, of which a visit has several." : "",
  ].filter(Boolean).join(" ");
}

function method({ chosen, timezone }) {
  const noised = chosen?.epsilons.filter(Boolean) ?? [];
  const part = noised.length < chosen?.epsilons.length ? "Some of this period's" : "This period's";
  const noise = noised.length
    ? `${part} figures carry random noise that protects each ${chosen.unit} (ε = ${noised.join(" and ")}); ± is one standard deviation of it.`
    : "This period's figures carry no noise.";
  return `A visit is one voice's turn at the microphone, which is near to a person but not a head count. ${chosen ? noise : ""} Times are in ${timezone}.`;
}

function draw(overview) {
  const { first, today, chosen, bars, busy, history } = overview;
  if (!$("#date").value) $("#date").value = first;
  $("#later").disabled = daysAfter(first, days()) > today;
  say($("#period"), days() > 1 ? `${shortDate(first)} to ${shortDate(daysAfter(first, 6))} ${daysAfter(first, 6).slice(0, 4)}` : longDate(first));
  say($("#caveat"), caveat(overview));
  say($("#method"), method(overview));
  say($("#bars-title"), days() > 1 ? "Day by day" : "Through the day");
  $("#tiles").replaceChildren(...(chosen ? [totalTile, genderTile, ageTile, feedbackTile] : []).map((make) => make(overview)));
  const opener = (list) => (index) => choose("day", list[index].name);
  const names = bars.map(({ name }) => (days() > 1 ? shortDate(name) : name));
  const places = names.map((name) => (days() > 1 ? name.replace(/,? /, "<br>") : name.replace("–", "<br>to ")));
  drawBars($("#bars"), bars, names, places, { type: "category", nticks: innerWidth < 600 && days() === 1 ? 4 : 8 }, days() > 1 ? opener(bars) : null);
  drawBusy($("#busy"), busy);
  const dates = history.map(({ name }) => name);
  const axis = { type: "date", tickformat: "%-d %b<br>%Y", ...(dates.length < 8 ? { dtick: 86400e3 } : { nticks: 6 }) };
  drawBars($("#history"), history, dates.map(longDate), dates, axis, opener(history));
}

let drawn;
let asked = 0;
async function refresh() {
  const number = ++asked;
  const overview = await get(`v1/overview?span=${span()}&date=${$("#date").validity.valid ? $("#date").value : ""}`);
  // An answer that was overtaken is dropped, and one that is unchanged keeps the reader's place.
  if (number === asked && drawn !== (drawn = span() + JSON.stringify(overview))) draw(overview);
}

function choose(nextSpan, date) {
  [$("#span").value, $("#date").value] = [nextSpan, date];
  refresh();
}

$("#span").onchange = $("#date").onchange = refresh;
for (const [id, sign] of [["#earlier", -1], ["#later", 1]]) {
  $(id).onclick = () => $("#date").value && choose(span(), daysAfter($("#date").value, sign * days()));
}
setInterval(refresh, REFRESH_MS);
refresh();
