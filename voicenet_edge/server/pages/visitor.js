import { $, ageGroup, element, follow, post, say, words } from "./shared.js";

const OPT_OUT_MS = 300_000;
const FORM_MS = 20_000; // untouched, before the next visitor could find it open
const OUTCOME_MS = 6000;
const QUIETEST_DB = -70;
const HEADS = ["gender", "age"];
// A noise gate is `muted` between voices, and the microphone is open all the same.
const LISTENING = ["listening", "muted"];
const WHY_NOT = {
  paused: "Staff have paused it.",
  lost: "The microphone is lost. If this stays, please tell a member of staff.",
  off: "No microphone is in use.",
  closed: "It is out of service.",
};
const BLANKS = {
  corrected: ["Not said", "As you told us"],
  mixed: ["Not sure", "More than one voice"],
  child: ["Not estimated", "For a child's voice"],
  unsure: ["Not sure", "Too uncertain to say"],
};

// All that is shown comes from the server's view. The page adds only what the visitor is doing.
const form = $("#correction");
let view = null;
let wish = JSON.parse(sessionStorage.getItem("opt-out")); // { until, run that has it }
let editing = null; // the estimate that the form corrects
let outcome = "";
let isSending = false;
let isSignedOut = false;
let formTimer, outcomeTimer;

const name = (head, label) => (head === "gender" ? words(label) : ageGroup(label, view));

function inWords(head, { label, confidence, reason, years }) {
  if (years) return [`${years[1]} to ${years[2]}`, `About ${years[0]}${label ? `, ${label}` : ""}`];
  if (!label) return BLANKS[reason];
  return [name(head, label), reason ? BLANKS[reason][1] : `${Math.min(Math.round(100 * confidence), 99)}% confident`];
}

function stateInWords() {
  if (isSignedOut) return ["Signed out", "The device may still be listening. Please ask a member of staff to reload this page and sign in."];
  if (!view) return ["No connection", "This screen cannot tell whether the device is listening."];
  if (view.state === "opted_out") {
    return ["Not listening", `Listening starts again in ${Math.ceil(view.opt_out_seconds / 60)} min, or when you ask.`];
  }
  if (!LISTENING.includes(view.state)) return ["Not listening", WHY_NOT[view.state]];
  if (editing) return ["Listening", ""];
  if (view.counts_only) return ["Listening", "Voices are only counted. No estimate is shown."];
  if (!view.shown) return ["Listening", "Say a sentence to try it."];
  return ["Listening", view.shown.provisional ? "A first guess, while you speak" : "This voice sounds like"];
}

const isUnsent = () => wish && Date.now() < wish.until && wish.run !== view?.run;

function draw() {
  const listening = LISTENING.includes(view?.state);
  if (editing && !(listening && view.number === editing.number && view.run === editing.run)) closeForm();
  const shown = listening && !editing && view.shown;
  const [headline, detail] = stateInWords();
  const hasFailed = isUnsent() && wish.hasFailed;
  Object.assign(document.body.dataset, { listening, metered: listening && !view.counts_only });
  say($("#headline"), headline);
  say($("#detail"), detail);
  say($("#outcome"), hasFailed ? "Stopping has not worked yet, so it may still be listening. Trying again." : outcome);
  $("#level").value = (view?.level_db ?? QUIETEST_DB) - QUIETEST_DB;
  $("#stop").ariaDisabled = view?.opt_out_seconds > 0;
  $("#again").hidden = !view?.opt_out_seconds;
  $("#estimate").hidden = $("#wrong").hidden = !shown;
  $("#estimate").classList.toggle("provisional", Boolean(shown?.provisional));
  form.hidden = !editing;
  const parts = (shown ? HEADS : []).map((head) => {
    const [answer, note] = inWords(head, shown[head]);
    $(`#${head}`).classList.toggle("unsure", !(shown[head].label || shown[head].years));
    say($(`#${head} .answer`), answer);
    say($(`#${head} .confidence`), note);
    return `${words(head)}, ${answer}, ${note}`;
  });
  if (!shown?.provisional) say($("#spoken"), parts.join(". "));
}

function tell(text) {
  outcome = text;
  clearTimeout(outcomeTimer);
  if (text) outcomeTimer = setTimeout(tell, OUTCOME_MS, "");
  draw();
}

function setWish(next) {
  sessionStorage.setItem("opt-out", JSON.stringify((wish = next)));
}

/** Until this run of the server has it: after a failure, and after a restart that lost it. */
async function sendWish() {
  if (isSending || !isUnsent()) return;
  isSending = true;
  const [sent, run] = [wish, view?.run];
  const status = await post(`v1/opt-out?seconds=${Math.ceil((sent.until - Date.now()) / 1000)}`);
  isSending = false;
  if (wish === sent) setWish(status === 200 ? { until: sent.until, run } : { until: sent.until, run: null, hasFailed: true });
  draw();
}

function keepForm() {
  clearTimeout(formTimer);
  formTimer = setTimeout(() => (closeForm(), draw()), FORM_MS);
}

function closeForm() {
  editing = null;
  clearTimeout(formTimer);
  form.reset();
}

$("#stop").onclick = () => {
  if (view?.opt_out_seconds) return;
  setWish({ until: Date.now() + OPT_OUT_MS, run: null });
  sendWish();
};
$("#again").onclick = async () => {
  if ((await post("v1/opt-in")) === 200) setWish(null);
  else tell("That did not work. Please try again.");
};
$("#wrong").onclick = () => {
  editing = { ...view.shown, run: view.run };
  for (const head of HEADS) {
    const choices = [...view.labels[head].map((label) => [label, name(head, label)]), ["", "Rather not say"]];
    const fieldset = form.querySelector(`fieldset[name=${head}]`);
    const labels = choices.map(([value, text]) => element("label", {}, element("input", { type: "radio", name: head, value }), text));
    fieldset.replaceChildren(fieldset.firstElementChild, ...labels);
  }
  keepForm();
  draw();
  form.querySelector("input").focus();
};
$("#cancel").onclick = () => (closeForm(), draw());
form.oninput = keepForm;
form.onsubmit = async (event) => {
  event.preventDefault();
  const changed = [...new FormData(form)].filter(([head, label]) => label !== editing[head].label);
  const [path, labels] = [`v1/corrections?number=${editing.number}`, changed.map(([head, label]) => [head, label || null])];
  closeForm();
  const status = changed.length ? await post(path, Object.fromEntries(labels)) : 204;
  tell({ 204: "", 409: "That estimate has already gone, so nothing was changed." }[status] ?? "The correction did not arrive.");
};

follow((next, signedOut) => {
  const was = view;
  [view, isSignedOut] = [next, signedOut];
  if (view && was?.run === view.run && was.opt_out_seconds && !view.opt_out_seconds) setWish(null); // ended elsewhere
  else if (view?.opt_out_seconds && wish?.run !== view.run) setWish({ until: Date.now() + 1000 * view.opt_out_seconds, run: view.run });
  if (view) sendWish();
  draw();
});
