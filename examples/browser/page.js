// docs/other-platforms.md says how to fetch the runtime and the model that this page loads.
const SECONDS = 4;
const EVERY_MS = 500;
const [button, answer] = [document.querySelector("button"), document.querySelector("#answer")];

/** The library's rule of abstention, from the thresholds that come with the model. */
function inWords({ gender, age, years, speech_seconds: speech }, { labels, thresholds, child }) {
  const [seconds, best] = [speech.data[0], Math.max(...gender.data)];
  if (!seconds) return "Say a sentence.";
  if (age.data[labels.age.indexOf("child")] >= child.threshold && seconds >= child.speech_seconds) return "A child's voice";
  const [low, median, high] = years.data;
  const label = best >= thresholds.gender ? `Sounds ${labels.gender[gender.data.indexOf(best)]}` : "Gender unclear";
  return `${label}, about ${median} (${low} to ${high})`;
}

async function load() {
  const ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs");
  ort.env.wasm.numThreads = 1;
  const facts = await (await fetch("model/voicenet.json")).json();
  const session = await ort.InferenceSession.create("model/voicenet.onnx");
  const context = new AudioContext({ sampleRate: facts.sample_rate });
  await context.audioWorklet.addModule("tap.js");
  const classify = async (samples) => inWords(await session.run({ audio: new ort.Tensor(samples, [1, samples.length]) }), facts);
  return { context, classify };
}

/** Gives the function that stops it. */
async function listen({ context, classify }) {
  // The browser's own processing is made for calls, and changes a voice.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const recent = new Float32Array(SECONDS * context.sampleRate);
  const tap = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  tap.port.onmessage = ({ data }) => recent.copyWithin(0, data.length).set(data, recent.length - data.length);
  const source = context.createMediaStreamSource(microphone);
  source.connect(tap);
  await context.resume();
  const timer = setInterval(async () => {
    const text = await classify(recent);
    if (microphone.active && answer.textContent !== text) answer.textContent = text;
  }, EVERY_MS);
  return () => {
    clearInterval(timer);
    source.disconnect();
    tap.port.close();
    for (const track of microphone.getTracks()) track.stop();
    recent.fill(0);
  };
}

let stop;
try {
  const model = await load();
  button.onclick = async () => {
    button.disabled = true;
    try {
      stop = stop ? stop() : await listen(model);
      [button.textContent, answer.textContent] = stop ? ["Stop", "Listening"] : ["Listen", "Not listening"];
    } catch (error) {
      answer.textContent = `The microphone cannot be used: ${error.message}`;
    }
    button.disabled = false;
  };
  [button.disabled, answer.textContent] = [false, "Not listening"];
} catch (error) {
  answer.textContent = `The runtime or the model did not load: ${error.message}`;
}
