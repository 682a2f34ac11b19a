// Polls the server, and keeps the page's parts in step with it.
import { addPlace, listCounts } from "./counts.js";
import { loadModel, loadReview } from "./model.js";
import { ask, element, make, post, reconcile, write } from "./shared.js";
import { cancel, listObjects, offerTeaching } from "./teach.js";
import { draw, view } from "./view.js";

const STALE_SECONDS = 1.5;
let tab = "live";
let state = {};
let loaded = {};

function show(wanted) {
  tab = wanted;
  for (const one of document.querySelectorAll("[data-tab]")) {
    one.ariaPressed = one.dataset.tab === tab;
    element(one.dataset.tab).hidden = one.dataset.tab !== tab;
  }
}
for (const one of document.querySelectorAll("[data-tab]")) {
  one.onclick = () => {
    offerTeaching(null);
    show(one.dataset.tab);
  };
}

view.shape = () => (tab === "counts" ? document.querySelector("[name=shape]:checked").value : "box");
view.onSelect = (place) => {
  if (tab === "counts") return addPlace(view.shape(), place);
  if (place) show("live");
  offerTeaching(place);
};
addEventListener("keydown", ({ key }) => key === "Escape" && view.selection && cancel());
addEventListener("changed", () => (loaded = {}));
element("play").onclick = () => post("play", { action: state.player.paused ? "play" : "pause" });
element("step").onclick = () => post("play", { action: "step" });
element("camera").onchange = () => offerTeaching(null);

function report(text, isStale) {
  write("speed", text, isStale);
  element("view").classList.toggle("stale", isStale);
  if (isStale) for (const id of ["light", "verdict"]) write(id, "");
}

const isLost = ({ live, age }) => live && (age === null || age > STALE_SECONDS);
const spell = (seconds) => (seconds < 120 ? `${seconds.toFixed(0)} s` : `${(seconds / 60).toFixed(0)} min`);

function describe() {
  const { frame } = view;
  const camera = state.cameras[state.camera];
  element("camera").hidden = state.cameras.length < 2;
  reconcile(element("camera"), [...state.cameras.keys()], String, (value) => make("option", { value }), (option, place) => {
    const text = state.cameras[place].name + (isLost(state.cameras[place]) ? " (no frames)" : "");
    if (option.text !== text) option.text = text;
  });
  element("player").hidden = !state.player;
  write("play", state.player.ended ? "Play again" : state.player.paused ? "Play" : "Pause");
  write("model", `Model ${state.model}`);
  listCounts();
  if (camera.age === null) return report("Waiting for the first frame", true);
  if (isLost(camera)) return report(`No frames from the camera: this picture is ${spell(camera.age)} old`, true);
  if (!frame) return;
  write("light", `Light: ${frame.light}`, frame.light !== "good");
  const pace = camera.live ? `${frame.fps.toFixed(0)} fps · ${frame.dropped} dropped` : `Frame ${frame.frame}`;
  report(view.selection ? "The picture is held" : `${pace} · ${frame.latency_ms.toFixed(1)} ms on ${frame.backend}`, false);
}

async function refresh() {
  const response = await ask(`state?camera=${element("camera").value}&after=${view.frame?.stamp}`, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) return report("Open the address that run printed, with its token", true);
  state = await response.json();
  view.plan = state.plan;
  if (state.frame && !view.selection) {
    const picture = make("img", { src: `data:image/jpeg;base64,${state.frame.picture}` });
    await picture.decode();
    if (!view.selection) Object.assign(view, { picture, frame: state.frame });
    listObjects(view.frame.objects);
  }
  draw();
  describe();
  const before = loaded;
  loaded = { model: state.model, review: state.review };
  if (before.model !== state.model) await loadModel();
  if (before.review !== state.review) await loadReview();
}

for (;;) {
  if (!document.hidden) {
    await refresh().catch(() => {
      loaded = {};
      report("Not connected: trying again", true);
    });
  }
  await new Promise((resolve) => setTimeout(resolve, view.selection ? 500 : 50));
}
