import { $, STATES, element, follow, get, post, say, words } from "./shared.js";

const SHOWN_SECONDS = 12; // long enough to read and correct, and gone before the next visitor
const FORM_SECONDS = 60;
const QUIETEST_DB = -70;
const HEADS = ["gender", "age"];
const DETAILS = {
  paused: "Nothing is being heard.",
  muted: "Nothing can be heard. Please tell a member of staff.",
  lost: "Reconnecting. If this stays, please tell a member of staff.",
  closed: "Reconnecting.",
};

const settings = await get("v1/settings");
const dialog = $("#correction");
const form = dialog.querySelector("form");
let status = { state: "closed" };
let shown = null; // for each head, { label, note }
let shownTimer, formTimer;

function name(head, label) {
  if (head === "gender") return words(label);
  const index = settings.labels.age.indexOf(label);
  const [start, next] = settings.age_starts.slice(index);
  const years = next === undefined ? `${start}+` : start ? `${start}–${next - 1}` : `under ${next}`;
  return `${words(label)} (${years})`;
}

function show(estimate) {
  shown = estimate;
  clearTimeout(shownTimer);
  if (shown) shownTimer = setTimeout(show, 1000 * SHOWN_SECONDS, null);
  else say($("#spoken"), "");
  render();
}

// A microphone with a noise gate counts as muted between voices, and the estimate should stay.
const isListening = () => status.state === "listening" || (status.state === "muted" && Boolean(shown));

function headline() {
  if (status.state === "opted_out") {
    const minutes = Math.ceil(status.opt_out_seconds / 60);
    return [STATES.opted_out, `Listening starts again in ${minutes} min, or when you ask.`];
  }
  if (!isListening()) return [STATES[status.state], DETAILS[status.state] ?? ""];
  if (settings.counts_only) return [STATES.listening, "Voices are only counted. No estimate is shown."];
  return shown ? ["This voice sounds like", ""] : ["No one speaking", "Say a sentence to try it."];
}

function render() {
  const listening = isListening();
  const [title, detail] = headline();
  document.body.dataset.state = listening ? "listening" : status.state;
  say($("#headline"), title);
  say($("#detail"), detail);
  $("#estimate").hidden = $("#wrong").hidden = !(listening && shown);
  $("#meter").hidden = !listening || settings.counts_only;
  $("#level").value = status.level_db - QUIETEST_DB;
  say($("#opt"), status.state === "opted_out" ? "Listen again" : "Stop listening to me");
  for (const head of shown ? HEADS : []) {
    const { label, note, blank } = shown[head];
    $(`#${head}`).classList.toggle("unsure", !label);
    say($(`#${head} .answer`), label ? name(head, label) : blank);
    say($(`#${head} .confidence`), note);
  }
}

function announce() {
  const parts = HEADS.map((head) => [...$(`#${head}`).children].map((node) => node.textContent).join(", "));
  say($("#spoken"), parts.join(". "));
}

function fromEvent(event, head) {
  const { label, confidence, years, low, high } = event[head];
  const sure = `${Math.min(Math.round(100 * confidence), 99)}% confident`;
  if (label) return { label, note: years ? `${sure}, about ${years} (${low} to ${high})` : sure };
  if (years) return { blank: `About ${years}`, note: `Most likely ${low} to ${high}` };
  if (event.warnings.includes("mixed")) return { blank: "Not sure", note: "More than one voice" };
  if (event.age.label === "child") return { blank: "Not estimated", note: "For a child's voice" };
  return { blank: "Not sure", note: "Too uncertain to say" };
}

follow({
  status(next) {
    status = next;
    if (isListening()) render();
    else show(null);
  },
  message(event) {
    if (status.state === "opted_out" || dialog.open) return;
    show(Object.fromEntries(HEADS.map((head) => [head, fromEvent(event, head)])));
    if (event.event === "final") announce();
  },
  correction(labels) {
    const corrected = (head) => ({ label: labels[head], blank: "Not said", note: "As you told us" });
    const kept = (head) => shown?.[head] ?? { blank: "Not sure", note: "" };
    show(Object.fromEntries(HEADS.map((head) => [head, (head in labels ? corrected : kept)(head)])));
    announce();
  },
});

for (const head of HEADS) {
  const choices = settings.labels[head].map((label) => [label, name(head, label)]);
  choices.push(["", head === "gender" ? "Neither, or rather not say" : "Rather not say"]);
  for (const [value, text] of choices) {
    const input = element("input", { type: "radio", name: head, value });
    form.querySelector(`fieldset[name=${head}]`).append(element("label", {}, input, text));
  }
}

$("#opt").onclick = () => post(status.state === "opted_out" ? "v1/opt-in" : "v1/opt-out");
$("#wrong").onclick = () => {
  form.reset();
  dialog.returnValue = "";
  dialog.showModal();
  formTimer = setTimeout(() => dialog.close(), 1000 * FORM_SECONDS);
};
dialog.onclose = () => {
  clearTimeout(formTimer);
  const changed = [...new FormData(form)].filter(([head, label]) => label !== shown?.[head].label);
  if (dialog.returnValue === "send" && changed.length) {
    post("v1/corrections", Object.fromEntries(changed.map(([head, label]) => [head, label || null])));
  }
  form.reset();
};
