export const $ = (selector) => document.querySelector(selector);

const SILENT_MS = 2500; // the server sends its view every second
const RETRY_MS = 250;
const ANSWER_MS = 2000;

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

/** Gives the answer's status, or 0 where the server is down or frozen. */
export async function post(path, body) {
  const options = { method: "POST", body: body && JSON.stringify(body), signal: AbortSignal.timeout(ANSWER_MS) };
  return (await fetch(path, options).catch(() => null))?.status ?? 0;
}

/**
 * Calls `draw` with each view of the server's, and with null when it is down or frozen.
 * A WebSocket, since six event streams would use up a browser's connections to the server.
 */
export function follow(draw) {
  const socket = new WebSocket(new URL("v1/view", location.href.replace(/^http/, "ws")));
  let timer = setTimeout(lose, SILENT_MS);
  function lose() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    draw(null);
    setTimeout(follow, RETRY_MS, draw);
  }
  socket.onclose = lose;
  socket.onmessage = ({ data }) => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENT_MS);
    draw(JSON.parse(data));
  };
}

/** Writing the same words again would make a screen reader repeat them. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
