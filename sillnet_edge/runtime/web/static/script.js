"use strict";
const element = (id) => document.getElementById(id);
const view = element("view");
const pen = view.getContext("2d");
const headers = { "X-Token": location.hash.slice(1) || "none" };
const MARGIN = 0.06; // as the crop rule adds to a box
let picture = null;
let state = {};
let selection = null; // while there is one, the picture is frozen
let dragging = false;

function say(id, text, trouble = false) {
  element(id).textContent = text;
  element(id).classList.toggle("trouble", trouble);
}

function outline([x1, y1, x2, y2], colour, text) {
  const size = Math.max(12, view.height / 36);
  pen.lineWidth = size / 7;
  pen.strokeStyle = pen.fillStyle = colour;
  pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
  if (!text) return;
  pen.font = `${size}px system-ui, sans-serif`;
  const width = pen.measureText(text).width + 6;
  const left = Math.max(0, Math.min(x1, view.width - width));
  const top = Math.max(0, y1 - size - 5);
  pen.fillRect(left, top, width, size + 5);
  pen.fillStyle = "black";
  pen.fillText(text, left + 3, top + size);
}

const caption = (o) => `${o.label ?? "unknown"} ${o.score.toFixed(2)}`;

function draw() {
  [view.width, view.height] = [picture.width, picture.height];
  pen.drawImage(picture, 0, 0);
  for (const o of state.objects) outline(o.box, o.label ? "#19d36b" : "#b9bec7", o.label && caption(o));
  if (selection) outline(selection, "#4da3ff");
}

async function refresh() {
  const response = await fetch(`state?after=${state.frame}`, { headers });
  if (!response.ok) return say("speed", "Open the address that run printed, with its token", true);
  const next = await response.json();
  if (next.age > 2) return say("speed", "No frames: waiting for the camera", true);
  if (!next.picture) return;
  const image = new Image();
  image.src = `data:image/jpeg;base64,${next.picture}`;
  await image.decode();
  if (selection) return;
  [picture, state] = [image, next];
  say("speed", `${state.fps.toFixed(0)} fps · ${state.latency_ms.toFixed(1)} ms on ${state.backend} · ${state.dropped} dropped`);
  say("light", `Light: ${state.light}`, state.light !== "good");
  element("objects").replaceChildren(...state.objects.map((o) => {
    const item = document.createElement("li");
    item.textContent = caption(o) + (o.position ? ` at ${o.position[2].toFixed(2)} m` : "");
    return item;
  }));
  draw();
}

async function poll() {
  if (!selection && !document.hidden) await refresh().catch(() => say("speed", "Not connected", true));
  setTimeout(poll, 50);
}

function point(event) {
  const bounds = view.getBoundingClientRect();
  const within = (share) => Math.min(1, Math.max(0, share));
  return [
    within((event.clientX - bounds.left) / bounds.width) * view.width,
    within((event.clientY - bounds.top) / bounds.height) * view.height,
  ];
}

function release(message, trouble = false) {
  selection = null;
  element("teach").hidden = true;
  say("message", message, trouble);
  draw();
}

function selectedCrop() {
  const [x1, y1, x2, y2] = selection;
  const [dx, dy] = [Math.abs(x2 - x1) * MARGIN, Math.abs(y2 - y1) * MARGIN];
  const [left, top] = [Math.max(0, Math.min(x1, x2) - dx), Math.max(0, Math.min(y1, y2) - dy)];
  const crop = document.createElement("canvas");
  crop.width = Math.min(view.width, Math.max(x1, x2) + dx) - left;
  crop.height = Math.min(view.height, Math.max(y1, y2) + dy) - top;
  crop.getContext("2d").drawImage(picture, -Math.round(left), -Math.round(top));
  return new Promise((resolve) => crop.toBlob(resolve));
}

view.onpointerdown = (event) => {
  if (!picture) return;
  view.setPointerCapture(event.pointerId);
  selection = [...point(event), ...point(event)];
  dragging = true;
};
view.onpointermove = (event) => {
  if (!dragging) return;
  selection.splice(2, 2, ...point(event));
  draw();
};
view.onpointerup = () => {
  if (!dragging) return;
  dragging = false;
  const [x1, y1, x2, y2] = selection;
  if (Math.min(Math.abs(x2 - x1), Math.abs(y2 - y1)) < 12) return release("Drag a larger box.");
  say("message", "The picture is paused. Name what is in the box.");
  element("teach").hidden = false;
  element("name").focus();
};
element("cancel").onclick = () => release("Drag a box around it in the picture.");
element("teach").onsubmit = async (event) => {
  event.preventDefault();
  const name = element("name").value;
  const body = new FormData();
  body.append("name", name);
  body.append("picture", await selectedCrop());
  say("message", "Learning…");
  try {
    const answer = await (await fetch("teach", { method: "POST", headers, body })).json();
    if (answer.error) return say("message", answer.error, true);
    release(`Learnt “${name}”. Teach it again from other sides to make it surer.`);
  } catch {
    say("message", "That did not get through. Try again.", true);
  }
};
poll();
