export const $ = (selector) => document.querySelector(selector);

/** Strings among the children become text, never markup. */
export function element(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "rect", "line", "text"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Waits for a server that is restarting. */
export async function get(path) {
  for (;;) {
    const answer = await fetch(path).catch(() => null);
    if (answer?.ok) return answer.json();
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

export const post = (path, body) => fetch(path, { method: "POST", body: body && JSON.stringify(body) });

/** Calls `handlers.status`, `.message` and `.correction`. Without a server, the state is `closed`. */
export function follow(handlers) {
  const source = new EventSource("v1/events?status=1");
  for (const [name, handle] of Object.entries(handlers)) {
    source.addEventListener(name, (message) => handle(JSON.parse(message.data)));
  }
  source.onerror = () => {
    handlers.status({ state: "closed", level_db: -120, warnings: {} });
    // A browser retries a broken connection by itself, but not a refused request.
    if (source.readyState === EventSource.CLOSED) setTimeout(follow, 2000, handlers);
  };
}

/** Writing the same words again would make a screen reader repeat them. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const STATES = {
  listening: "Listening",
  paused: "Listening is paused",
  opted_out: "Not listening",
  muted: "The microphone is muted",
  lost: "Microphone lost",
  off: "No microphone is in use",
  closed: "Out of service",
};
