import { $, element, follow, get, post, say, words } from "./shared.js";

const TITLES = { gender: "Gender", age: "Age group", feedback: "Visitors' corrections and opt-outs" };
const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [680, 180, 44, 22, 8];
const [HOUR, DAY] = [3600e3, 86400e3];

const series = (label, index) => `series-${label === "unsure" ? label : index % 6}`;
const title = (label) => (label === "unsure" ? "No label" : words(label));
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Every period of the range, so that a gap shows. Noise is summed with its sign, to cancel. */
function periods(hours, group, first, days) {
  const format = days === 1 ? { weekday: "short", hour: "numeric" } : { month: "short", day: "numeric" };
  const name = (time) => new Date(time).toLocaleString([], format);
  const totals = new Map();
  for (let time = first; time < first + days * DAY; time += HOUR) totals.set(name(time), {});
  for (const hour of hours) {
    const total = totals.get(name(hour.start)) ?? {};
    for (const [label, count] of Object.entries(hour[group])) total[label] = (total[label] ?? 0) + count;
  }
  return [...totals];
}

function chart(rows, labels, description) {
  const heights = rows.map(([, counts]) => labels.map((label) => Math.max(counts[label] ?? 0, 0)));
  const most = 10 * Math.ceil(Math.max(...heights.map(sum), 1) / 10);
  const y = (count) => HEIGHT - BOTTOM - (count / most) * (HEIGHT - BOTTOM - TOP);
  const step = (WIDTH - LEFT) / rows.length;
  const svg = element("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description });
  for (const count of [0, most / 2, most]) {
    svg.append(element("line", { x1: LEFT, x2: WIDTH, y1: y(count), y2: y(count) }));
    svg.append(element("text", { x: LEFT - 6, y: y(count) + 4, "text-anchor": "end" }, String(count)));
  }
  heights.forEach((stack, column) => {
    const x = LEFT + column * step;
    stack.forEach((count, index) => {
      const box = { x, y: y(sum(stack.slice(0, index + 1))), width: 0.8 * step, height: y(0) - y(count) };
      svg.append(element("rect", { ...box, class: series(labels[index], index) }));
    });
    if (column % Math.ceil(rows.length / 8) === 0) svg.append(element("text", { x, y: HEIGHT - 4 }, rows[column][0]));
  });
  return svg;
}

function table(rows, labels) {
  const line = (first, cells, tag) =>
    element("tr", {}, element("th", {}, first), ...cells.map((cell) => element(tag, {}, String(cell))));
  const lines = rows.map(([name, counts]) => line(name, labels.map((label) => counts[label] ?? "–"), "td"));
  const figures = element("table", {}, line("Period", labels.map(title), "th"), ...lines);
  return element("details", {}, element("summary", {}, "The figures"), figures);
}

function card(all, group, days, deviation) {
  const first = Math.floor(Date.now() / HOUR) * HOUR - days * DAY;
  const hours = all.filter((hour) => Date.parse(hour.start) >= first);
  const rows = periods(hours, group, first, days);
  const noise = Math.round(deviation * Math.sqrt(hours.length));
  const labels = [...new Set(rows.flatMap(([, counts]) => Object.keys(counts)))];
  const totals = labels.map((label) => {
    const total = sum(rows.map(([, counts]) => counts[label] ?? 0));
    return `${title(label)}: ${Math.max(total, 0)} ± ${noise}`;
  });
  const keys = totals.map((text, index) => element("span", { class: `key ${series(labels[index], index)}` }, text));
  const body = labels.length
    ? [element("div", { class: "row" }, ...keys), chart(rows, labels, totals.join("; ")), table(rows, labels)]
    : [element("p", { class: "soft" }, "Counts appear here once an hour has closed.")];
  return element("section", { class: "card" }, element("h2", {}, TITLES[group]), ...body);
}

let drawn;
async function refresh() {
  const { hours, epsilon, count_deviation: deviation } = await get("v1/stats");
  const days = Number($("#range").value);
  if (drawn === (drawn = JSON.stringify([hours, days]))) return; // keeps the reader's place
  const noise = epsilon
    ? `Each hour's figures carry random noise of about ±${deviation} (ε = ${epsilon}), so small ones mean little.`
    : "Noise is turned off: the figures are exact.";
  say($("#method"), `These count utterances, not people. ${noise}`);
  $("#charts").replaceChildren(...Object.keys(TITLES).map((group) => card(hours, group, days, deviation)));
}

const STATES = {
  listening: "Listening",
  paused: "Listening is paused",
  opted_out: "A visitor has opted out",
  muted: "The microphone gives only silence: it is muted, or has a noise gate",
  lost: "Microphone lost",
  off: "No microphone is in use",
  closed: "Out of service",
};
follow((view) => {
  const texts = Object.values(view?.warnings ?? {}).map((text) => `Warning: ${text}.`);
  say($("#state"), view ? STATES[view.state] : "No connection to the server");
  say($("#warnings"), texts.join(" ") || "No warnings.");
  $("#warnings").className = texts.length ? "alert" : "";
});
for (const action of ["pause", "resume"]) {
  $(`#${action}`).onclick = async () => say($("#failure"), (await post(`v1/${action}`)) === 200 ? "" : "That did not work.");
}
$("#range").onchange = refresh;
setInterval(refresh, 60e3);
refresh();

const { thresholds, min_level_db: level, counts_only: countsOnly } = await get("v1/settings");
say(
  $("#settings"),
  `A label needs ${Math.round(100 * thresholds.gender)}% confidence for gender and ` +
    `${Math.round(100 * thresholds.age)}% for age. Minimum level: ${level === null ? "none" : `${level} dB`}.` +
    (countsOnly ? " Counts only." : ""),
);
