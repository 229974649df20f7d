export const $ = (selector) => document.querySelector(selector);

const SILENT_MS = 2500; // the server sends its view every second
const RETRY_MS = 250;
const ANSWER_MS = 2000;

/** Strings among the children become text, never markup. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** With its years, where the model has that group. */
export function ageGroup(label, { labels, age_starts: starts }) {
  if (!labels.age.includes(label)) return words(label);
  const [start, next] = starts.slice(labels.age.indexOf(label));
  const years = next === undefined ? `${start}+` : start ? `${start}–${next - 1}` : `under ${next}`;
  return `${words(label)} (${years})`;
}

/** Waits for a server that is restarting. */
export async function get(path) {
  for (;;) {
    const answer = await fetch(path).catch(() => null);
    if (answer?.ok) return answer.json();
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

/** Gives the answer's status, or 0 where the server is down or frozen. */
export async function post(path, body) {
  const options = { method: "POST", body: body && JSON.stringify(body), signal: AbortSignal.timeout(ANSWER_MS) };
  return (await fetch(path, options).catch(() => null))?.status ?? 0;
}

/**
 * Calls `draw` with each view of the server's, and with null when it is down or frozen.
 * Its second argument is true where the server runs but no longer takes this browser's session.
 * A WebSocket, since six event streams would use up a browser's connections to the server.
 */
export function follow(draw, wasSignedOut = false) {
  const socket = new WebSocket(new URL("v1/view", location.href.replace(/^http/, "ws")));
  let timer = setTimeout(lose, SILENT_MS);
  async function lose() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    draw(null, wasSignedOut);
    // A refused WebSocket does not say why.
    const answer = await fetch("healthz", { signal: AbortSignal.timeout(ANSWER_MS) }).catch(() => null);
    const isSignedOut = answer?.status === 401;
    draw(null, isSignedOut);
    setTimeout(follow, isSignedOut ? SILENT_MS : RETRY_MS, draw, isSignedOut);
  }
  socket.onclose = lose;
  socket.onmessage = ({ data }) => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENT_MS);
    draw(JSON.parse(data), (wasSignedOut = false));
  };
}

/** Writing the same words again would make a screen reader repeat them. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
