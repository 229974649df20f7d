import { $, element, get } from "./shared.js";

/** A form that calls the route, and shows the answer as it arrives. */
function trial(path, method, operation) {
  const [type, body] = Object.entries(operation.requestBody?.content ?? {})[0] ?? [];
  const isJson = type === "application/json";
  const attributes = isJson ? { value: JSON.stringify(body.example), size: 40 } : { type: "file" };
  const input = type ? element("input", { ...attributes, "aria-label": "Request body" }) : "";
  const button = element("button", { "aria-label": `Try ${path}` }, "Try it");
  const output = element("pre", { role: "log" });
  let running;
  button.onclick = async () => {
    running?.abort();
    running = new AbortController();
    const options = { method, body: input.files ? input.files[0] : input.value, signal: running.signal };
    const answer = await fetch(`.${path}`, options);
    output.textContent = `${answer.status} `;
    const reader = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; reader && !(part = await reader.read()).done; ) output.append(part.value);
  };
  return [element("div", { class: "row" }, input, button), output];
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
