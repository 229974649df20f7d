/** The charts, drawn by Plotly, each with its figures as a table. */
import { WEEKDAYS, clockTime } from "./dates.js";
import { element } from "./shared.js";

const [TEAL, GREY, INK, GRID] = ["#17958d", "#9aa3ad", "#76828f", "#8884"];

// It is large, so the figures are on the page before it arrives.
const loaded = new Promise((onload) => document.head.append(Object.assign(element("script", { src: "plotly.min.js" }), { onload })));

export function table(rows) {
  const line = ([first, ...cells]) => element("tr", {}, element("th", {}, first), ...cells.map((cell) => element("td", {}, cell)));
  return element("table", {}, ...rows.map(line));
}

export const whole = (value) => Math.round(value).toLocaleString("en-GB");
export const amount = ({ value, limit }) => (value === null ? `under ${whole(Math.ceil(limit))}` : whole(value));

async function plot(box, trace, layout, rows, onChoice) {
  await loaded;
  for (const old of box.querySelectorAll(".js-plotly-plot")) Plotly.purge(old);
  if (!trace) return box.replaceChildren(element("p", { class: "soft" }, "Nothing here stands out from the noise yet."));
  const canvas = element("div", { role: "img", "aria-label": "A chart of the figures below" });
  box.replaceChildren(canvas, element("details", {}, element("summary", {}, "The figures"), table(rows)));
  const axis = { fixedrange: true, automargin: true, gridcolor: GRID, zeroline: false };
  const [xaxis, yaxis] = [{ ...axis, showgrid: false, tickangle: 0, ...layout.xaxis }, { ...axis, ...layout.yaxis }];
  const look = { paper_bgcolor: "#0000", plot_bgcolor: "#0000", font: { family: "system-ui", color: INK, size: 12 } };
  const frame = { height: 240, margin: { t: 8, r: 8, b: 8, l: 8 }, dragmode: false };
  await Plotly.newPlot(canvas, [trace], { ...look, ...frame, xaxis, yaxis }, { displayModeBar: false, responsive: true });
  canvas.on("plotly_click", ({ points }) => onChoice?.(points[0].pointIndex));
}

/** `bars` are the server's. `names` are for the table, and `places` for the axis. */
export function drawBars(box, bars, names, places, xaxis, onChoice) {
  const texts = bars.map(({ total, unit, is_part: isPart }) => `${amount(total)} ${unit}s${isPart ? ", in part of the time" : ""}`);
  const trace = {
    type: "bar",
    x: places,
    y: bars.map(({ total }) => total.value),
    hovertext: texts.map((text, index) => `${names[index]}: ${text}`),
    hoverinfo: "text",
    marker: {
      color: bars.map(({ unit }) => (unit === "visit" ? TEAL : GREY)),
      pattern: { shape: bars.map(({ is_part: isPart }) => (isPart ? "/" : "")), solidity: 0.5 },
    },
  };
  const rows = names.map((name, index) => [name, texts[index]]);
  return plot(box, trace.y.some(Boolean) && trace, { xaxis, yaxis: { rangemode: "tozero" } }, rows, onChoice);
}

export function drawBusy(box, means) {
  const hours = Array.from({ length: 24 }, (_, hour) => clockTime(hour));
  const trace = {
    type: "heatmap",
    x: hours,
    y: WEEKDAYS,
    z: means,
    zmin: 0,
    zmax: Math.max(...means.flat()),
    xgap: 2,
    ygap: 2,
    hoverongaps: false,
    hovertemplate: "%{y} from %{x}: about %{z:.0f}<extra></extra>",
    colorscale: [[0, "rgba(23, 149, 141, 0.1)"], [1, TEAL]],
    colorbar: { thickness: 8, outlinewidth: 0, xpad: 2 },
  };
  const ticks = hours.filter((_, hour) => hour % (box.clientWidth < 500 ? 6 : 3) === 0);
  const layout = { xaxis: { type: "category", tickvals: ticks }, yaxis: { autorange: "reversed", showgrid: false } };
  const rows = hours.map((name, hour) => [name, ...means.map((day) => (day[hour] === null ? "" : whole(day[hour])))]);
  const filled = rows.filter((row) => row.slice(1).some(Boolean));
  return plot(box, filled.length > 0 && trace, layout, [["From", ...WEEKDAYS], ...filled]);
}
