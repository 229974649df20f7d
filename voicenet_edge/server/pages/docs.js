import { $, element, get } from "./shared.js";

const LONGEST_TEXT = 6000;
const LONGEST_LIST = 3;

function shortened(_, value) {
  if (!Array.isArray(value) || value.length <= LONGEST_LIST + 1) return value;
  return [...value.slice(0, LONGEST_LIST), `and ${value.length - LONGEST_LIST} more`];
}

/** JSON is indented, with its long lists cut. A stream keeps its end, and any other text its start. */
async function show(answer, output) {
  const [status, type] = [`${answer.status} ${answer.statusText}\n`, answer.headers.get("content-type") ?? ""];
  if (type.includes("event-stream")) {
    const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part, text = ""; !(part = await reader.read()).done; ) {
      text = (text + part.value).slice(-LONGEST_TEXT);
      output.textContent = status + text;
    }
    return;
  }
  const text = type.includes("json") ? JSON.stringify(await answer.json(), shortened, 2) : await answer.text();
  output.textContent = status + text.slice(0, LONGEST_TEXT) + (text.length > LONGEST_TEXT ? "\n…" : "");
}

/** A form that calls the route, and shows the answer as it arrives. */
function trial(path, method, operation) {
  const [type, body] = Object.entries(operation.requestBody?.content ?? {})[0] ?? [];
  const isJson = type === "application/json";
  const attributes = isJson ? { value: JSON.stringify(body.example), size: 40 } : { type: "file" };
  const input = type ? element("input", { ...attributes, "aria-label": "Request body" }) : "";
  const button = element("button", { "aria-label": `Try ${path}` }, "Try it");
  const stop = element("button", { "aria-label": `Stop ${path}`, hidden: "" }, "Stop");
  const output = element("pre", { role: "log" });
  button.onclick = async () => {
    const running = new AbortController();
    stop.onclick = () => running.abort();
    [output.textContent, button.disabled, stop.hidden] = ["", true, false];
    try {
      const options = { method, body: input.files ? input.files[0] : input.value, signal: running.signal };
      await show(await fetch(`.${path}`, options), output);
    } catch (error) {
      output.append(running.signal.aborted ? "Stopped." : `The request failed: ${error.message}`);
    }
    [button.disabled, stop.hidden] = [false, true];
  };
  return [element("div", { class: "row" }, input, button, stop), output];
}

const { info, paths, components } = await get("openapi.json");
$("#description").textContent = info.description;
for (const [path, operations] of Object.entries(paths)) {
  for (const [method, operation] of Object.entries(operations)) {
    const facts = [
      ...(operation.parameters ?? []).map(({ name, description }) => `?${name}: ${description}`),
      ...Object.entries(operation.responses).map(([status, { description }]) => `${status}: ${description}`),
    ];
    const parts = [
      element("h2", {}, `${method.toUpperCase()} ${path}`),
      element("p", {}, operation.summary),
      element("ul", { class: "soft" }, ...facts.map((fact) => element("li", {}, fact))),
    ];
    $("#routes").append(element("section", { class: "card" }, ...parts, ...trial(path, method, operation)));
  }
}
for (const [name, schema] of Object.entries(components.schemas)) {
  const text = element("pre", {}, JSON.stringify(schema, null, 2));
  $("#routes").append(element("details", { class: "card" }, element("summary", {}, `Schema: ${name}`), text));
}
